"""Measure how many of a folder's `.cu` files show all their kernels with PTX, with nothing configured.

    python scripts/cuda_kernels.py record FOLDER commands.json
    python scripts/cuda_kernels.py truth FOLDER commands.json truth.json [--seed 12] [--count 50]
    python scripts/cuda_kernels.py measure truth.json

`record` runs each build script that uses a `KernelBuilder`, with a stand-in for nvcc that notes its arguments: with the
default features, and then with each other feature added. It needs `cargo fetch` first. The scripts of their build
dependencies run too, and may download things. It writes a compilation database; one from CMake will do as well.

`truth` draws files at random until nvcc has compiled enough of them with those arguments, and keeps their entries.

`measure` compares them with the entries that `oxide-lsp ptx` prints. Take nvcc off `PATH` to measure NVRTC.
"""

import argparse
import asyncio
import json
import os
import random
import re
import shlex
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from oxide_lsp.compile.cargo import build_scripts
from oxide_lsp.compile.toolchain import Toolchains
from oxide_lsp.features import batch
from oxide_lsp.workspace import features, forge, manifests
from oxide_lsp.workspace.cargo import DependencyKind
from oxide_lsp.workspace.features import BuildPlan
from oxide_lsp.workspace.files import Files
from oxide_lsp.workspace.loading import load_project
from oxide_lsp.workspace.platforms import likely_host

SECONDS = 1200
RECORDER = """#!{python}
import json, os, subprocess, sys
if "--version" in sys.argv:
    sys.exit(subprocess.run([{nvcc!r}, "--version"]).returncode)
with open({log!r}, "a") as log:
    log.write(json.dumps([os.getcwd(), sys.argv[1:]]) + "\\n")
if "-o" in sys.argv:
    open(sys.argv[sys.argv.index("-o") + 1], "w").close()
"""
OUTPUT_FLAGS = ("-c", "-ptx", "--ptx")
OUTPUT_FLAGS_WITH_VALUE = ("-o", "--output-directory")


async def run_build_script(script: Path, recorder: Path) -> None:
    project = load_project(manifests.read_package(script.parent, Files()).targets[0].root)
    package = project.package
    question = next(origin.script for origin in project.origins.values() if origin.package is package)
    toolchains = Toolchains()
    toolchain = await toolchains.of(project)
    for feature in dict.fromkeys(["default", *package.features]):
        enabled = features.resolve(BuildPlan(package, {}, likely_host()), ["default", feature])
        names = frozenset(enabled.features[package.folder])
        asked = [
            (dependency, features.asked_of(package, names, dependency))
            for dependency in package.dependencies
            if dependency.kind is DependencyKind.BUILD
        ]
        variant = replace(
            question,
            features=names,
            build_dependencies=tuple(replace(each, features=wanted) for each, wanted in asked if wanted is not None),
            environment=(*question.environment, ("NVCC", str(recorder))),
        )
        outcome = await build_scripts.run(toolchain, variant, project.patches, SECONDS)
        print(f"{package.name} with `{feature}`: {outcome.failure or 'ran'}", flush=True)
    await toolchains.close()


def record(options: argparse.Namespace) -> None:
    scripts = [file for file in batch.walk(options.folder.absolute()) if file.name == "build.rs"]
    with tempfile.TemporaryDirectory() as scratch:
        log = Path(scratch, "log")
        log.touch()
        recorder = Path(scratch, "nvcc")
        recorder.write_text(RECORDER.format(python=sys.executable, nvcc=options.nvcc, log=str(log)))
        recorder.chmod(0o755)
        for script in scripts:
            if forge.is_used(script.parent, Files()):
                asyncio.run(run_build_script(script, recorder))
        calls = [json.loads(line) for line in log.read_text().splitlines()]
    first_commands = {}
    for folder, arguments in calls:
        for argument in arguments:
            if argument.endswith(".cu"):
                file = os.path.normpath(Path(folder, argument))
                first_commands.setdefault(file, {"directory": folder, "file": file, "arguments": ["nvcc", *arguments]})
    options.commands.write_text(json.dumps(list(first_commands.values()), indent=1))
    print(f"{len(first_commands)} files are compiled by a build script")


def entries_in(ptx: str) -> list[str]:
    """Without the names that nvcc makes up from a file's path, for what is private to the file."""
    names = []
    for name in re.findall(r"^(?:\.\w+ )?\.entry ([\w$]+)", ptx, re.MULTILINE):
        while private := re.search(r"([1-9]\d)(?=_GLOBAL__N_|_INTERNAL_)", name):
            name = name[: private.start()] + "#" + name[private.end() + int(private[1]) :]
        names.append(name)
    return sorted(names)


def for_ptx(arguments: list[str]) -> list[str]:
    """Without the arguments that name an output. PTX is for one architecture, so the first is kept."""
    kept = []
    words = iter(arguments)
    for word in words:
        is_further_target = word.startswith("-gencode") and any(other.startswith("-gencode") for other in kept)
        if word in OUTPUT_FLAGS_WITH_VALUE or (is_further_target and word == "-gencode"):
            next(words)
        elif word not in OUTPUT_FLAGS and not is_further_target:
            kept.append(word)
    return kept


def truth(options: argparse.Namespace) -> None:
    commands = {command["file"]: command for command in json.loads(options.commands.read_text())}
    files = sorted(file.as_posix() for file in options.folder.absolute().rglob("*.cu"))
    random.Random(options.seed).shuffle(files)
    entries = {}
    for file in files:
        if len(entries) == options.count:
            break
        if file not in commands:
            print(f"{file}: left out, as no build compiles it")
            continue
        command = commands[file]
        arguments = command.get("arguments") or shlex.split(command["command"])
        with tempfile.TemporaryDirectory() as scratch:
            ptx = Path(scratch, "made.ptx")
            direct = [options.nvcc, *for_ptx(arguments[1:]), "-ptx", "-o", ptx]
            finished = subprocess.run(direct, cwd=command["directory"], capture_output=True, text=True, check=False)
            if finished.returncode != 0:
                print(f"{file}: left out, as nvcc rejects it: {finished.stderr.strip()[:200]}", flush=True)
                continue
            entries[file] = entries_in(ptx.read_text())
    options.truth.write_text(json.dumps(entries, indent=1))
    print(f"{len(entries)} files have {sum(map(len, entries.values()))} entries")


def measure(options: argparse.Namespace) -> None:
    expected = json.loads(options.truth.read_text())
    complete_files = 0
    shown_entries = 0
    for file, entries in expected.items():
        started = time.monotonic()
        command = [sys.executable, "-P", "-m", "oxide_lsp", "ptx", file]
        finished = subprocess.run(command, capture_output=True, text=True, check=False)
        shown = entries_in(finished.stdout)
        complete_files += shown == entries
        shown_entries += len(set(shown) & set(entries))
        print(f"{file}: {len(shown)} of {len(entries)} in {time.monotonic() - started:.0f} s", flush=True)
        if shown != entries:
            print(f"  {finished.stderr.strip()[:300]}")
    without_kernels = sum(not entries for entries in expected.values())
    print(f"{complete_files} of {len(expected)} files show all their kernels; {without_kernels} have none")
    print(f"{shown_entries} of {sum(map(len, expected.values()))} entries are shown")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    steps = parser.add_subparsers(required=True)
    for step, paths in ((record, "folder commands"), (truth, "folder commands truth"), (measure, "truth")):
        step_parser = steps.add_parser(step.__name__)
        step_parser.set_defaults(step=step)
        for name in paths.split():
            step_parser.add_argument(name, type=Path)
        if step is not measure:
            step_parser.add_argument("--nvcc", default="nvcc")
        if step is truth:
            step_parser.add_argument("--seed", type=int, default=12)
            step_parser.add_argument("--count", type=int, default=50)
    options = parser.parse_args()
    options.step(options)


if __name__ == "__main__":
    main()
