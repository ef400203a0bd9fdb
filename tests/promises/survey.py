"""Finds the public names of any checkout of oxide-lsp from outside, as a user or an editor would meet them.

The same code surveys a release and today's checkout, so it imports nothing from either.
"""

import asyncio
import json
import os
import re
import shutil
import subprocess
import sys
from functools import cached_property
from pathlib import Path

from tests.promises import RELEASE
from tests.promises.client import PATIENCE, serving

EVENTS = ("runResult", "startDebugger", "runInTerminal", "listingChanged", "changed", "trust")
# The keys of these objects are the user's own names.
USER_KEYED = ("args", "data", "outputs", "summaries", "plots", "files")
# The programs that are there only so that a command gets as far as its answer.
STAND_INS = {
    "cuda-gdb": "",
    "cargo-oxide": "exit 1",
    "compute-sanitizer": 'while [ $# -gt 1 ] && [ "$1" != --save ]; do shift; done; [ $# -lt 2 ] || echo "<a/>" > "$2"',
}
# A run of this has a finding with two lines, a rule against it, and an element that is left unwritten.
RACY = ("src/main.rs", "--kernel", "racy", "--compiler", "embedded")


def keys_of(value, path=""):
    """The path of every key in some JSON, such as `findings[].threads[].block`."""
    paths = set()
    if isinstance(value, list):
        for item in value:
            paths |= keys_of(item, f"{path}[]")
    elif isinstance(value, dict):
        for key, item in value.items():
            name = "*" if path.rpartition(".")[2] in USER_KEYED else key
            child = f"{path}.{name}" if path else name
            paths |= {child} | keys_of(item, child)
    return paths


def settings_in(schema, prefix=""):
    """Each setting of a JSON schema, and each of its choices as `name=choice`."""
    names = set()
    for key, setting in schema.get("properties", {}).items():
        names.add(prefix + key)
        names |= {f"{prefix}{key}={choice}" for choice in setting.get("enum", ())}
        names |= settings_in(setting, f"{prefix}{key}.")
    return names


def flags_in(help_text):
    """Each flag of a `--help`, as `--flag`, `--flag VALUE` or `--flag=choice`."""
    names = set()
    for usage in re.findall(r"(?m)^  (-\S.*?)(?:  |$)", help_text):
        words = usage.replace(", ", " ").split()
        choices = re.search(r"\{(.*?)\}", usage)
        for flag in (word for word in words if word.startswith("-")):
            names.add(flag if words[-1].startswith("-") else f"{flag} VALUE")
            if choices:
                names |= {f"{flag}={choice}" for choice in choices[1].split(",")}
    return names


def python_path(checkout):
    folders = (checkout, checkout / "analyzers", Path(__file__).parent / "stand_ins")
    return os.pathsep.join(map(str, folders))


class Survey:
    """Each property that returns names has them by subject. They are in `SECTIONS`."""

    SECTIONS = ("commands", "rules", "settings", "output_keys", "protocol", "vscode", "neovim")

    def __init__(self, checkout, scratch, python=(sys.executable,)):
        self.checkout = checkout
        self._program = (*python, "-P", "-m", "oxide_lsp")
        self.project = scratch / "project"
        self.prepared = scratch / "prepared"
        shutil.copytree(RELEASE / "project", self.project)
        if (RELEASE / "prepared").exists():
            shutil.copytree(RELEASE / "prepared", self.prepared)
        (scratch / "bin").mkdir()
        for name, script in STAND_INS.items():
            (scratch / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
            (scratch / "bin" / name).chmod(0o755)
        self.env = os.environ | {
            "PYTHONPATH": python_path(checkout),
            "PATH": f"{scratch / 'bin'}{os.pathsep}{os.environ['PATH']}",
            "COLUMNS": "1000",
        }
        self._printed = {}

    def oxide(self, *arguments):
        """What a command prints. It is run only once."""
        if arguments not in self._printed:
            command = [*self._program, *arguments]
            done = subprocess.run(
                command, cwd=self.project, env=self.env, capture_output=True, text=True, timeout=PATIENCE, check=False
            )
            self._printed[arguments] = done.stdout or done.stderr
        return self._printed[arguments]

    def json_of(self, *arguments, output_format="json"):
        printed = self.oxide(*arguments, "--format", output_format)
        assert printed.startswith("{"), (arguments, printed)
        return json.loads(printed)

    # The command line

    @cached_property
    def commands(self):
        overview = self.oxide("--help")
        names = {"oxide-lsp": flags_in(overview)}
        for command in re.findall(r"(?m)^    (\w+)", overview):
            names[f"oxide-lsp {command}"] = flags_in(self.oxide(command, "--help"))
        return names

    @cached_property
    def rules(self):
        return {"rules": {rule["id"] for rule in self._sarif()["runs"][0]["tool"]["driver"]["rules"]}}

    @cached_property
    def output_keys(self):
        outputs = {
            "check": self.json_of("check", "src/main.rs"),
            "check, as SARIF": self._sarif(),
            "doctor": self.json_of("doctor"),
            "prove": self.json_of("prove", "src/main.rs", "--kernel", "racy"),
            "run": self.json_of("run", *RACY, "--on", "cpu"),
            "sanitize": self.json_of("sanitize", *RACY),
            "test": self.saved_run_results(),
            "launch, on a GPU": self.json_of("launch", self.prepared, "--on", "gpu"),
        }
        return {command: keys_of(output) for command, output in outputs.items()}

    def saved_run_results(self):
        return self.json_of("test", "--on", "cpu", "--compiler", "embedded")

    def _sarif(self):
        return self.json_of("check", "src/main.rs", output_format="sarif")

    # Files and editors

    @cached_property
    def settings(self):
        """From their schemas, which are generated from the code that reads the files."""
        schemas = self.checkout / "vscode-extension/schemas"
        runs_file = json.loads((schemas / "oxide-runs.toml.json").read_bytes())
        return {
            "oxide-lsp.toml": settings_in(json.loads((schemas / "oxide-lsp.toml.json").read_bytes())),
            "oxide-runs.toml": settings_in(runs_file),
            "a saved run": settings_in(runs_file["properties"]["runs"]["additionalProperties"]),
        }

    @cached_property
    def vscode(self):
        contributions = json.loads((self.checkout / "vscode-extension/package.json").read_bytes())["contributes"]
        return {
            "commands": {command["command"] for command in contributions["commands"]},
            "settings": settings_in(contributions["configuration"]),
            "debuggers": {debugger["type"] for debugger in contributions["debuggers"]},
        }

    @cached_property
    def neovim(self):
        script = """
            vim.cmd('runtime plugin/oxide_lsp.lua')
            io.write(vim.json.encode({
              [':Oxide'] = vim.fn.getcompletion('Oxide ', 'cmdline'),
              ['vim.lsp.enable'] = { vim.lsp.config.oxide_lsp and 'oxide_lsp' },
              ['highlight groups'] = vim.fn.getcompletion('Oxide', 'highlight'),
            }))
        """
        command = ["nvim", "--clean", "--headless", "--cmd", "set rtp^=.", "-l", "-"]
        done = subprocess.run(command, cwd=self.checkout, input=script, capture_output=True, text=True, check=True)
        return {subject: set(names) for subject, names in json.loads(done.stdout).items()}

    # The server

    @cached_property
    def protocol(self):
        return asyncio.run(self._converse())

    async def _converse(self):
        """The settings come only when the server asks for them, and so does trust."""
        settings = {"compile": {"compiler": "embedded"}, "prove": {"enable": False}}
        answers = {"oxide/trust": True, "workspace/configuration": [settings]}
        async with serving([*self._program, "serve"], self.env, answers) as client:
            capabilities = await self._initialize(client)
            names = {
                "commands": set(capabilities["executeCommandProvider"]["commands"]),
                "kinds of code action": set(capabilities["codeActionProvider"]["codeActionKinds"]),
            }
            for subject, answer in (await self._answers(client)).items():
                assert "error" not in answer and "code" not in answer, (subject, answer)
                names[subject] = keys_of(answer)

        for method, params in client.received:
            if method.startswith("oxide/"):
                names.setdefault(method, set()).update(keys_of(params))
            elif method == "workspace/configuration":
                names["configuration sections"] = {item["section"] for item in params["items"]}
        return names

    async def _initialize(self, client):
        capabilities = {"experimental": {"oxide": dict.fromkeys(EVENTS, True)}, "workspace": {"configuration": True}}
        answer = await client.request("initialize", {"rootUri": self.project.as_uri(), "capabilities": capabilities})
        client.notify("initialized", {})
        file = self.project / "src/main.rs"
        document = {"uri": file.as_uri(), "languageId": "rust", "version": 1, "text": file.read_text()}
        client.notify("textDocument/didOpen", {"textDocument": document})
        return answer["capabilities"]

    async def _answers(self, client):
        """`oxide.debugProgram` would need a real cargo-oxide. One function makes its answer and `oxide.debug`'s."""
        uri = (self.project / "src/main.rs").as_uri()

        async def execute(command, **more):
            target = {"uri": uri, "kernel": "racy", **more}
            return await client.request("workspace/executeCommand", {"command": command, "arguments": [target]})

        answers = {
            "oxide.run": await execute("oxide.run", on="cpu", out="outputs"),
            "oxide.run, on a GPU": await execute("oxide.run", on="gpu"),
        }
        for name in ("sanitize", "debug", "runProgram", "showPtx", "savedPtx", "prove", "doctor", "showLaunches"):
            answers[f"oxide.{name}"] = await execute(f"oxide.{name}")
        answers["oxide/overview"] = await client.request("oxide/overview", {"uri": uri})

        runs_file = self.project / "oxide-runs.toml"
        stored_runs = runs_file.read_bytes()
        answers["oxide/savedRuns"] = await client.request("oxide/savedRuns", {"uri": runs_file.as_uri()})
        answers["oxide.saveRun"] = await execute("oxide.saveRun", name="new", on="cpu")
        runs_file.write_bytes(stored_runs)
        return answers
