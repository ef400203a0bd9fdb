"""Ask some version of oxide-lsp about programs, as a user does."""

import json
import os
import re
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from tests import warm

THIS_CHECKOUT = Path(__file__).parents[2]
_KERNEL_NAME = re.compile(r"#\[(?:\w+::)*kernel\b.*?\bfn\s+(\w+)", re.DOTALL)


@dataclass
class Answer:
    """The JSON that is about one program."""

    kernels: list[dict] = field(default_factory=list)
    """From `prove`."""
    diagnostics: list[dict] = field(default_factory=list)
    """From `check`."""


class ProductError(Exception):
    pass


def kernel_names(source):
    return _KERNEL_NAME.findall(source)


def write_crate(folder, sources):
    """Makes each program a module of one crate, and gives its root. `sources` are by the names of the modules."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, source in sources.items():
        (folder / f"{name}.rs").write_text(source, encoding="utf-8")
    modules = "".join(f"mod {name};\n" for name in sources)
    root = folder / "main.rs"
    root.write_text(f"use cuda_device::kernel;\n{modules}fn main() {{}}\n", encoding="utf-8")
    return root


@dataclass(frozen=True)
class Product:
    checkout: Path = THIS_CHECKOUT
    prove_options: tuple[str, ...] = ()
    check_options: tuple[str, ...] = ()

    def prove(self, file):
        """Nothing if the file does not compile, which `check` then reports."""
        printed = self._run(file.parent, "prove", file, *self.prove_options)
        return json.loads(printed)["kernels"] if printed else []

    def check(self, folder):
        """Each diagnostic's `file` is absolute."""
        report = json.loads(self._run(folder, "check", folder, *self.check_options))
        if report["failures"]:
            raise ProductError("; ".join(report["failures"]))
        return [{**diagnostic, "file": str(folder / diagnostic["file"])} for diagnostic in report["diagnostics"]]

    def answer(self, folder):
        """For the one program that is in a folder."""
        answer = Answer(diagnostics=self.check(folder))
        for file in sorted(folder.rglob("*.rs")):
            if kernel_names(file.read_text(encoding="utf-8")):
                answer.kernels += self.prove(file)
        return answer

    def answers(self, root, sources):
        """For each program of a crate that `write_crate` made. One crate takes far less time than many."""
        owners = {}
        for name, source in sources.items():
            for kernel in kernel_names(source):
                if owners.setdefault(kernel, name) != name:
                    raise ProductError(f"{name} and {owners[kernel]} both have a kernel `{kernel}`; rename one")
        answers = {name: Answer() for name in sources}
        for kernel in self.prove(root):
            answers[owners[kernel["name"]]].kernels.append(kernel)
        for diagnostic in self.check(root.parent):
            answers[Path(diagnostic["file"]).stem].diagnostics.append(diagnostic)
        return answers

    def _run(self, folder, *arguments):
        packages = os.pathsep.join([str(self.checkout), str(self.checkout / "analyzers")])
        command = [*warm.PYTHON, "-P", "-m", "oxide_lsp", *map(str, arguments), "--format", "json"]
        environment = {**os.environ, "PYTHONPATH": packages}
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, encoding="utf-8")
        has_crashed = done.returncode != 1 or "Traceback" in done.stderr
        if not done.stdout and has_crashed:
            raise ProductError(f"`{arguments[0]}` failed on {arguments[1]}: {done.stderr}")
        return done.stdout
