"""Real VS Code, as code-server in Chromium, with the packaged extension."""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import urllib.parse
import zipfile

from playwright.sync_api import expect, sync_playwright

from tests.conftest import ROOT

PATIENCE_MS = 60_000
QUIET = {
    "workbench.startupEditor": "none",
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "workbench.tips.enabled": False,
    "workbench.welcomePage.walkthroughs.openOnInstall": False,
    "chat.disableAIFeatures": True,
    "editor.minimap.enabled": False,
    "extensions.autoCheckUpdates": False,
    "extensions.ignoreRecommendations": True,
    "files.autoSave": "off",
    "git.enabled": False,
    "remote.autoForwardPorts": False,
    "security.workspace.trust.startupPrompt": "never",
    "telemetry.telemetryLevel": "off",
}
_OFFLINE = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]


def package():
    folder = ROOT / "vscode-extension"
    if not (folder / "node_modules").exists():
        subprocess.run(["npm", "ci", "--no-audit", "--no-fund"], cwd=folder, check=True, capture_output=True)
    subprocess.run(["npm", "run", "package"], cwd=folder, check=True, capture_output=True)
    return folder / "oxide-lsp.vsix"


def rust_analyzer(folder):
    """Its own extension is only in marketplaces. This one only starts the real server, on a command."""
    script = """
        const { LanguageClient } = require("vscode-languageclient/node");
        const client = new LanguageClient("analyzer", { command: "rust-analyzer" }, { documentSelector: ["rust"] });
        exports.activate = () => require("vscode").commands.registerCommand("analyzer.start", () => client.start());
    """
    about = {
        "name": "analyzer",
        "publisher": "tests",
        "version": "1.0.0",
        "engines": {"vscode": "^1.91.0"},
        "main": "main.js",
    }
    about["contributes"] = {"commands": [{"command": "analyzer.start", "title": "Start rust-analyzer"}]}
    bundle = ["npx", "esbuild", "--bundle", "--platform=node", "--external:vscode"]
    bundled = subprocess.run(
        bundle, cwd=ROOT / "vscode-extension", input=script, text=True, capture_output=True, check=True
    )
    with zipfile.ZipFile(folder / "analyzer.vsix", "w") as vsix:
        vsix.writestr("extension/package.json", json.dumps(about))
        vsix.writestr("extension/main.js", bundled.stdout)
    return folder / "analyzer.vsix"


class Window:
    def __init__(self, page):
        self.page = page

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

    def editor(self, suffix):
        return self.page.locator(f'.editor-instance > .monaco-editor[data-uri$="{suffix}"]')

    def line(self, suffix, text):
        """VS Code shows a space as a no-break space."""
        pattern = re.compile(r"\s+".join(map(re.escape, text.split())))
        return self.editor(suffix).locator(".view-line", has_text=pattern).first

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
        return self.page.frame_locator("iframe.webview").frame_locator("#active-frame")


@contextlib.contextmanager
def window(home, env, extensions, folder, file, settings=None, trusted=True, size=(1400, 900)):
    (home / "User").mkdir(parents=True)
    (home / "User/settings.json").write_text(json.dumps(QUIET | (settings or {})))
    start = ["code-server", f"--user-data-dir={home}", f"--extensions-dir={home / 'extensions'}"]
    env = env | {"EXTENSIONS_GALLERY": "{}", "VSCODE_CLI": "1"}  # no marketplace, and no login shell to change PATH
    install = [f"--install-extension={extension}" for extension in extensions]
    subprocess.run([*start, *install], env=env, check=True, capture_output=True)
    start += ["--auth=none", "--bind-addr=127.0.0.1:0", "--disable-telemetry", "--disable-update-check"]
    start += ["--disable-workspace-trust"] * trusted
    server = subprocess.Popen(start, env=env, stdout=subprocess.PIPE, text=True, start_new_session=True)
    try:
        address = next(match[0] for line in server.stdout if (match := re.search(r"127\.0\.0\.1:\d+", line)))
        opened = json.dumps([["openFile", f"vscode-remote://{address}{urllib.parse.quote(str(file))}"]])
        query = urllib.parse.urlencode({"folder": folder, "payload": opened}, quote_via=urllib.parse.quote)
        expect.set_options(timeout=PATIENCE_MS)
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=_OFFLINE)
            page = browser.new_page(viewport={"width": size[0], "height": size[1]})
            page.set_default_timeout(PATIENCE_MS)
            page.goto(f"http://{address}/?{query}")
            try:
                yield Window(page)
            finally:
                page.screenshot(path=home / "last.png")
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.communicate()
