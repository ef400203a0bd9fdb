"""A random walk in the real VS Code: `python -m tests.editors.walk SEED STEPS`.

A kernel's source, its PTX and its run are side by side. After each step, every view and diagnostic must either equal
what the command line gives for the same text, or be visibly marked. And the PTX must then catch up, if it can.
"""

import contextlib
import functools
import itertools
import json
import random
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from tests.editors import vscode
from tests.editors.conftest import environment
from tests.editors.vscode import eventually

# A mark may take this long to be drawn, or a change on disk to be noticed.
_SECONDS_TO_MARK = 5
EDITOR_SETTINGS = {"workbench.editor.closeEmptyGroups": False}
_SETTINGS = '[run]\non = "cpu"\n[prove]\nenable = false\n'
_SOURCE = """use cuda_device::*;

#[kernel]
pub fn stamp(mut out: DisjointSlice<u32>) {
    let value = 1111;
    let own = thread::threadIdx_x() as usize;
    unsafe { *out.get_unchecked_mut(own) = value };
}
"""
# Each pair switches a part of the source back and forth: the result, a race, a syntax error, and the kernel's name.
_SWITCHES = [("1111", "2222"), ("mut(own)", "mut(own / 2)"), ("let own = t", "let own = = t"), ("stamp(", "press(")]


@dataclass(frozen=True)
class FreshAnswers:
    """What the command line says of a text. The first two are None if it does not compile."""

    instructions: list[str] | None
    first_output: str | None
    problems: list[tuple[str, int]]


def instructions_of(ptx):
    lines = (line.partition("//")[0].strip() for line in ptx.splitlines())
    from_entry = itertools.dropwhile(lambda line: ".entry" not in line, lines)
    return [line for line in from_entry if line and not line.startswith((".loc", ".file"))]


@functools.cache
def fresh_answers(text):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "oxide-lsp.toml").write_text(_SETTINGS)
        Path(folder, "main.rs").write_text(text)

        def ask(*arguments):
            command = [sys.executable, "-m", "oxide_lsp", *arguments]
            return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False).stdout

        reported = json.loads(ask("check", "main.rs", "--format", "json"))["diagnostics"]
        problems = sorted((each["code"], each["line"]) for each in reported if each["severity"] in ("error", "warning"))
        instructions = instructions_of(ask("ptx", "main.rs"))
        if not instructions:
            return FreshAnswers(None, None, problems)
        outputs = json.loads(ask("run", "main.rs", "--format", "json"))["outputs"]
        return FreshAnswers(instructions, str(outputs["out"][0]), problems)


class Walk:
    def __init__(self, window, folder, seed):
        self.window = window
        self.random = random.Random(seed)
        self.names = (f"place{number}" for number in itertools.count())
        self.file = folder / next(self.names) / "main.rs"
        self.file.parent.mkdir(parents=True)
        self.file.write_text(_SOURCE)
        (folder / "oxide-lsp.toml").write_text(_SETTINGS)
        self.seen = Counter()
        """How often each step was taken, and each view was found in each state."""

    def take(self, steps):
        self.open_views()
        kinds = [self.edit] * 4 + [self.edit_while_the_server_hangs, self.save, self.rename, self.move]
        kinds += [self.change_on_disk, self.close, self.run, self.kill, self.restart, self.reload]
        shuffled = (self.random.sample(kinds, len(kinds)) for _ in itertools.count())
        for number, step in enumerate(itertools.islice(itertools.chain.from_iterable(shuffled), steps)):
            print(number, step.__name__, flush=True)
            self.seen[step.__name__] += 1
            step()
            self.check()

    # What is so

    @property
    def text(self):
        return self.window.text_of(self.file) or self.file.read_text()

    @property
    def is_server_stopped(self):
        return self.window.status("oxide-lsp has stopped").is_visible()

    @property
    def run_tab(self):
        return next(label for label in self.window.tabs() if label.startswith("Run:"))

    # Checks

    def check(self):
        fresh = fresh_answers(self.text)
        self.seen[eventually(lambda: self.state_of_listing(fresh), _SECONDS_TO_MARK)] += 1
        self.seen[eventually(lambda: self.state_of_run(fresh), _SECONDS_TO_MARK)] += 1
        if fresh.instructions is not None:
            eventually(lambda: self.state_of_listing(fresh) == "PTX current" or self.is_server_stopped)
        eventually(lambda: self.are_problems_right(fresh))

    def state_of_listing(self, fresh):
        """None while it is stale and not marked, or has no text."""
        for name, text in self.window.listings().items():
            if self.window.banner(name):
                return "PTX marked" if instructions_of(text) else None
            return "PTX current" if instructions_of(text) == fresh.instructions else None
        return None

    def state_of_run(self, fresh):
        view = self.window.run_view
        if "out of date" in self.run_tab and view.locator(".outdated").is_visible():
            return "run marked"
        shown = view.locator("body:not(.stale) td").all_text_contents()
        return "run current" if shown[:1] == [fresh.first_output] else None

    def are_problems_right(self, fresh):
        """A closed file need have none, and a stopped server may leave none."""
        expected = {str(self.file): fresh.problems} if fresh.problems else {}
        problems = self.window.problems()
        if self.is_server_stopped:
            return problems == {}
        return problems == expected or (problems == {} and self.window.text_of(self.file) is None)

    # Steps

    def open_views(self):
        self.window.show(self.file)
        self.window.lens("PTX").click()
        self.window.line(".ptx", ".entry").click()
        self.window.execute("oxide.run", {"uri": self.file.as_uri()})

    def switched(self):
        """A syntax error is mended sooner than the rest, or few steps would have any PTX."""
        text = self.text
        is_broken = fresh_answers(text).instructions is None
        first, second = _SWITCHES[2] if is_broken and self.random.random() < 0.6 else self.random.choice(_SWITCHES)
        return (second, first) if second in text else (first, second)

    def edit(self):
        self.window.show(self.file)
        self.window.replace(self.file, *self.switched())

    def edit_while_the_server_hangs(self):
        """So the marks cannot be the server's doing."""
        self.window.show(self.file)
        servers = self.window.servers()
        for server in servers:
            server.send_signal(signal.SIGSTOP)
        self.window.replace(self.file, *self.switched())
        fresh = fresh_answers(self.text)
        eventually(lambda: self.state_of_listing(fresh) and self.state_of_run(fresh), _SECONDS_TO_MARK)
        for server in servers:
            server.send_signal(signal.SIGCONT)

    def save(self):
        self.window.show(self.file)
        self.window.save(self.file)

    def rename(self):
        self.restart_if_stopped()
        renamed = self.file.with_name(f"{next(self.names)}.rs")
        self.window.rename(self.file, renamed)
        self.file = renamed

    def move(self):
        self.restart_if_stopped()
        moved = self.file.parent.with_name(next(self.names))
        self.window.rename(self.file.parent, moved)
        self.file = moved / self.file.name

    def change_on_disk(self):
        """Unsaved text is saved first, since VS Code would keep it."""
        is_open = self.window.text_of(self.file) is not None
        if is_open:
            self.save()
        changed = self.text.replace(*self.switched())
        self.file.write_text(changed)
        try:
            eventually(lambda: self.text == changed, _SECONDS_TO_MARK)
        except AssertionError:
            # VS Code itself may miss the change, and leave an open file as it was.
            self.seen["change missed by VS Code"] += 1
            self.check()
            self.window.execute("workbench.action.files.revert")
            eventually(lambda: self.text == changed)

    def close(self):
        self.window.close(self.file)

    def run(self):
        if fresh_answers(self.text).instructions is None:
            return
        self.restart_if_stopped()
        self.window.show(self.file)
        self.window.execute("oxide.run", {"uri": self.file.as_uri()})
        eventually(lambda: self.state_of_run(fresh_answers(self.text)) == "run current")

    def kill(self):
        """It is started again by itself, but not after the third time."""
        for server in self.window.servers():
            server.kill()
            server.wait()

    def restart(self):
        self.window.execute("oxide-lsp.restart")

    def restart_if_stopped(self):
        if self.is_server_stopped:
            self.restart()

    def reload(self):
        """Unsaved text is saved first, since a browser may not have had the time to back it up."""
        if self.window.text_of(self.file) is not None:
            self.save()
        self.window.reload()
        self.window.editor(".ptx").locator(".view-line").first.wait_for()
        self.window.run_view.locator("h1").wait_for()


def main(seed, steps):
    with tempfile.TemporaryDirectory() as scratch, contextlib.ExitStack() as stack:
        home = Path(scratch).resolve()
        folder = home / "walk"
        folder.mkdir()
        opened = vscode.window(home / "code", environment(home), [vscode.package()], folder, settings=EDITOR_SETTINGS)
        window = stack.enter_context(opened)
        walk = Walk(window, folder, seed)
        try:
            walk.take(steps)
        except Exception:
            window.page.screenshot(path="walk.png")
            raise
        print(*(f"{what}: {times}" for what, times in sorted(walk.seen.items())), sep="\n")


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]))
