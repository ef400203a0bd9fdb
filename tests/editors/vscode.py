"""Real VS Code, as code-server in Chromium, with the packaged extension."""

import contextlib
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import urllib.parse
import zipfile
from pathlib import Path

import psutil
from playwright.sync_api import expect, sync_playwright

from tests.conftest import ROOT

PATIENCE_MS = 60_000
QUIET = {
    "workbench.startupEditor": "none",
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "workbench.tips.enabled": False,
    "workbench.welcomePage.walkthroughs.openOnInstall": False,
    "chat.disableAIFeatures": True,
    "workbench.hover.delay": 10 * PATIENCE_MS,  # a tooltip under the resting mouse would cover a button
    "editor.minimap.enabled": False,
    "editor.cursorBlinking": "solid",
    "workbench.reduceMotion": "on",
    "extensions.autoCheckUpdates": False,
    "extensions.ignoreRecommendations": True,
    "files.autoSave": "off",
    "git.enabled": False,
    "remote.autoForwardPorts": False,
    "security.workspace.trust.startupPrompt": "never",
    "telemetry.telemetryLevel": "off",
}
_OFFLINE = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]
# Drawing through an emulated GPU, and optimising scripts for a window that lives for a minute, only cost time.
_FRUGAL = ["--disable-gpu", "--disable-software-rasterizer", "--js-flags=--no-turbofan --no-maglev"]
_NO_SPINNERS = """{
    const sheet = new CSSStyleSheet();
    sheet.replaceSync("*, ::before { animation: none !important }");
    document.adoptedStyleSheets.push(sheet);
}"""


def eventually(question, seconds=PATIENCE_MS / 1000):
    """The first answer that is true."""
    deadline = time.monotonic() + seconds
    while not (answer := question()):
        assert time.monotonic() < deadline, f"{question} did not come true"
        time.sleep(0.05)
    return answer


def package():
    folder = ROOT / "vscode-extension"
    if not (folder / "node_modules").exists():
        subprocess.run(["npm", "ci", "--no-audit", "--no-fund"], cwd=folder, check=True, capture_output=True)
    subprocess.run(["npm", "run", "package"], cwd=folder, check=True, capture_output=True)
    return folder / "oxide-lsp.vsix"


def _test_extension(folder, name, script, **manifest):
    about = {"name": name, "publisher": "tests", "version": "1.0.0", "engines": {"vscode": "^1.91.0"}}
    with zipfile.ZipFile(folder / f"{name}.vsix", "w") as vsix:
        vsix.writestr("extension/package.json", json.dumps(about | {"main": "main.js"} | manifest))
        vsix.writestr("extension/main.js", script)
    return folder / f"{name}.vsix"


def _driver(folder):
    script = Path(__file__).with_name("driver.js").read_text()
    capabilities = {"untrustedWorkspaces": {"supported": True}}
    return _test_extension(folder, "driver", script, activationEvents=["*"], capabilities=capabilities)


def rust_analyzer(folder):
    """Its own extension is only in marketplaces. This one only starts the real server, on a command."""
    script = """
        const { LanguageClient } = require("vscode-languageclient/node");
        const client = new LanguageClient("analyzer", { command: "rust-analyzer" }, { documentSelector: ["rust"] });
        exports.activate = () => require("vscode").commands.registerCommand("analyzer.start", () => client.start());
    """
    bundle = ["npx", "esbuild", "--bundle", "--platform=node", "--external:vscode"]
    bundled = subprocess.run(
        bundle, cwd=ROOT / "vscode-extension", input=script, text=True, capture_output=True, check=True
    )
    commands = [{"command": "analyzer.start", "title": "Start rust-analyzer"}]
    return _test_extension(folder, "analyzer", bundled.stdout, contributes={"commands": commands})


class Window:
    def __init__(self, page, code_server, driver_socket):
        self.page = page
        self._code_server = psutil.Process(code_server.pid)
        self._driver_socket = driver_socket

    def evaluate(self, script, **args):
        """Runs the body of an async function in the extension host. It has `vscode`, and these as `args`."""
        eventually(self._driver_socket.exists)
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(PATIENCE_MS / 1000)
            connection.connect(str(self._driver_socket))
            connection.sendall(json.dumps({"script": script, "args": args}, default=str).encode())
            connection.shutdown(socket.SHUT_WR)
            with connection.makefile("rb") as stream:
                answer = json.load(stream)
        assert "error" not in answer, answer["error"]
        return answer.get("value")

    def execute(self, command, *arguments):
        """A command by its name. Unlike the palette, this needs no focus."""
        self.evaluate("await vscode.commands.executeCommand(args.name, ...args.rest)", name=command, rest=arguments)

    def reload(self):
        earlier_host = self._driver_socket.readlink()
        with self.page.expect_navigation():
            self.evaluate("setTimeout(() => vscode.commands.executeCommand('workbench.action.reloadWindow'), 50)")
        eventually(lambda: self._driver_socket.exists() and self._driver_socket.readlink() != earlier_host)

    def servers(self):
        """The processes of `oxide-lsp serve` that this window has started."""
        found = []
        for process in self._code_server.children(recursive=True):
            with contextlib.suppress(psutil.Error):
                if process.cmdline()[-1:] == ["serve"] and process.parent().cmdline()[-1:] != ["serve"]:
                    found.append(process)
        return found

    def status(self, text):
        return self.page.locator(".statusbar-item", has_text=text).first

    def toast(self, text):
        return self.page.locator(".notification-toast", has_text=text).first

    def command(self, title):
        self.page.keyboard.press("F1")
        self.pick(f">{title}", title)

    def pick(self, typed, shown):
        self.page.locator(".quick-input-box input").fill(typed)
        self.row(shown).click()

    def row(self, text):
        """In the quick pick that is open."""
        return self.page.locator(".quick-input-list .monaco-list-row", has_text=text).first

    def open_file(self, path):
        """In the first column."""
        self.page.keyboard.press("Control+1")
        self.page.keyboard.press("F1")
        name = path.rpartition("/")[2]
        self.pick(path, name)
        self.editor(name).first.wait_for()

    def show(self, file):
        """The same by its full path, without the keyboard."""
        script = """
            const options = { viewColumn: vscode.ViewColumn.One, preview: false };
            await vscode.commands.executeCommand("vscode.open", vscode.Uri.file(args.file), options);
        """
        self.evaluate(script, file=file)

    def replace(self, file, old, new):
        """An edit that is not saved."""
        script = """
            const document = await vscode.workspace.openTextDocument(args.file);
            const start = document.getText().indexOf(args.old);
            const range = new vscode.Range(document.positionAt(start), document.positionAt(start + args.old.length));
            const edit = new vscode.WorkspaceEdit();
            edit.replace(document.uri, range, args.new);
            return start >= 0 && vscode.workspace.applyEdit(edit);
        """
        assert self.evaluate(script, file=file, old=old, new=new)

    def save(self, file):
        self.evaluate("await (await vscode.workspace.openTextDocument(args.file)).save()", file=file)

    def close(self, file):
        """Any unsaved text is dropped."""
        self.show(file)
        self.execute("workbench.action.revertAndCloseActiveEditor")

    def close_all(self):
        self.execute("workbench.action.joinAllGroups")
        while self.tabs():
            self.execute("workbench.action.revertAndCloseActiveEditor")
        self.execute("notifications.clearAll")

    def rename(self, old, new):
        """A file or a folder, as the Explorer does it."""
        script = """
            const edit = new vscode.WorkspaceEdit();
            edit.renameFile(vscode.Uri.file(args.old), vscode.Uri.file(args.new));
            return vscode.workspace.applyEdit(edit);
        """
        assert self.evaluate(script, old=old, new=new)

    def tabs(self):
        """Their labels."""
        return self.evaluate("return vscode.window.tabGroups.all.flatMap(({ tabs }) => tabs.map(({ label }) => label))")

    def text_of(self, file):
        """That of its tab, or None if it has none."""
        script = """
            const tabs = vscode.window.tabGroups.all.flatMap(({ tabs }) => tabs);
            const uri = tabs.find(({ input }) => input?.uri?.fsPath === args.file)?.input.uri;
            return uri && (await vscode.workspace.openTextDocument(uri)).getText();
        """
        return self.evaluate(script, file=file)

    def listings(self):
        """The text of each visible one, by its name."""
        script = """
            const documents = vscode.window.visibleTextEditors.map(({ document }) => document);
            const listings = documents.filter(({ uri }) => uri.scheme === "oxide-listing");
            return Object.fromEntries(listings.map((each) => [each.uri.path.split("/").pop(), each.getText()]));
        """
        return self.evaluate(script)

    def banner(self, name):
        """The words above a listing that say why it is out of date, if it has them and its tab is marked too."""
        read = """name => {
            const spans = document.querySelectorAll(`.monaco-editor[data-uri$="${name}"] .view-line span span`);
            const texts = [...spans].map((span) => getComputedStyle(span, "::before").content);
            return texts.find((text) => text.includes("Out of date"));
        }"""
        tab = self.page.locator(f'.tab .monaco-icon-label[aria-label*="{name}"][aria-label*="Out of date"]')
        return self.page.evaluate(read, name) if tab.count() else None

    def problems(self):
        """The errors and warnings of each file that has any, as their rules with their lines from 1."""
        script = """
            return vscode.languages.getDiagnostics().flatMap(([uri, diagnostics]) => diagnostics
                .filter(({ severity }) => severity <= vscode.DiagnosticSeverity.Warning)
                .map(({ code, range }) => [uri.fsPath, code.value ?? code, range.start.line + 1]));
        """
        problems = {}
        for file, rule, line in sorted(self.evaluate(script)):
            problems.setdefault(file, []).append((rule, line))
        return problems

    def editor(self, suffix):
        return self.page.locator(f'.editor-instance > .monaco-editor[data-uri$="{suffix}"]')

    def line(self, suffix, text):
        """VS Code shows a space as a no-break space."""
        pattern = re.compile(r"\s+".join(map(re.escape, text.split())))
        return self.editor(suffix).locator(".view-line", has_text=pattern).first

    def after_line(self, suffix, text):
        """The words that extensions have put at the end of a line."""
        read = "line => [...line.querySelectorAll('span')].map(span => getComputedStyle(span, '::after').content)"
        return " ".join(self.line(suffix, text).evaluate(read))

    def word(self, suffix, text):
        return self.editor(suffix).locator(".view-line span span", has_text=text).first

    def lens(self, title):
        return self.page.locator(".codelens-decoration a", has_text=re.compile(rf"^\s*{title}\s*$")).first

    def is_marked(self, suffix, text):
        """Waits until the line has a whole-line decoration of an extension's."""
        top = self.line(suffix, text).evaluate("line => line.style.top")
        self.editor(suffix).locator(f'.view-overlays > div[style*="top:{top}"] [class*="ced-"]').first.wait_for(
            state="attached"
        )

    @property
    def run_view(self):
        return self.page.frame_locator("iframe.webview:visible").frame_locator("#active-frame")


@contextlib.contextmanager
def window(home, env, extensions, folder, file=None, settings=None, trusted=True, size=(1400, 900)):
    (home / "User").mkdir(parents=True)
    (home / "User/settings.json").write_text(json.dumps(QUIET | (settings or {})))
    start = ["code-server", f"--user-data-dir={home}", f"--extensions-dir={home / 'extensions'}"]
    env = env | {"EXTENSIONS_GALLERY": "{}", "VSCODE_CLI": "1"}  # no marketplace, and no login shell to change PATH
    sockets = tempfile.TemporaryDirectory()  # a socket's path must be short
    driver_socket = Path(sockets.name, "driver")
    env["OXIDE_TEST_DRIVER"] = str(driver_socket)
    install = [f"--install-extension={extension}" for extension in (*extensions, _driver(home))]
    subprocess.run([*start, *install], env=env, check=True, capture_output=True)
    start += ["--auth=none", "--bind-addr=127.0.0.1:0", "--disable-telemetry", "--disable-update-check"]
    start += ["--disable-workspace-trust"] * trusted
    server = subprocess.Popen(start, env=env, stdout=subprocess.PIPE, text=True, start_new_session=True)
    try:
        address = next(match[0] for line in server.stdout if (match := re.search(r"127\.0\.0\.1:\d+", line)))
        query = urllib.parse.urlencode({"folder": folder}, quote_via=urllib.parse.quote)
        expect.set_options(timeout=PATIENCE_MS)
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=[*_OFFLINE, *_FRUGAL])
            page = browser.new_page(viewport={"width": size[0], "height": size[1]})
            page.set_extra_http_headers({"Accept-Encoding": "identity"})
            page.add_init_script(_NO_SPINNERS)
            page.set_default_timeout(PATIENCE_MS)
            page.on("dialog", lambda dialog: dialog.accept())  # whether to leave the page, on a reload
            page.goto(f"http://{address}/?{query}")
            try:
                opened = Window(page, server, driver_socket)
                if file is not None:
                    opened.show(file)
                yield opened
            finally:
                page.screenshot(path=home / "last.png")
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.communicate()
        sockets.cleanup()
