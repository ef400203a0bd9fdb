"""`oxide-lsp`. Exit status: 0 clean, 1 an error was found, 2 the job could not be done."""

import argparse
import gc
import importlib
import io
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from oxide_lsp import __version__
from oxide_lsp.errors import ToolError
from oxide_lsp.workspace.settings import ARCHITECTURE, COMPILERS

CLEAN, FOUND, FAILED = 0, 1, 2


def _extents(text: str) -> tuple[int, ...]:
    if not re.fullmatch(r"0*[1-9]\d{0,8}(,0*[1-9]\d{0,8}){0,2}", text.replace(" ", "")):
        raise argparse.ArgumentTypeError(f"{text!r} is not X, X,Y or X,Y,Z, each 1 or more")
    return (*map(int, text.split(",")), 1, 1)[:3]


def _argument(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE")
    return name.strip(), value


def _architecture(text: str) -> str:
    if not re.fullmatch(ARCHITECTURE, text):
        raise argparse.ArgumentTypeError(f"{text!r} is not an architecture such as sm_90")
    return text


def _features(text: str) -> list[str]:
    return text.replace(",", " ").split()


def _count(text: str) -> int:
    if not re.fullmatch(r"\d{1,9}", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number")
    return int(text)


def _seconds(text: str) -> float:
    if not re.fullmatch(r"\d{1,9}(\.\d+)?", text) or not float(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds")
    return float(text)


def _ids(text: str) -> tuple[int, ...]:
    return (*map(_count, text.replace(" ", "").split(",", 2)), 0, 0)[:3]


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(prog="oxide-lsp", description="Check, compile, run and debug cuda-oxide kernels.")
    top.add_argument("--version", action="version", version=f"oxide-lsp {__version__}")
    commands = top.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, handler: str, description: str) -> argparse.ArgumentParser:
        made = commands.add_parser(name, help=description, description=description)
        made.set_defaults(handler=handler)
        return made

    serve = command("serve", "cli.serve:serve", "speak the Language Server Protocol on standard input and output")
    serve.add_argument("--stdio", action="store_true", help="the default; some clients pass it")

    check = command("check", "cli.check:check", "report mistakes in kernels and their launches")
    check.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="a folder, a crate or a .rs file")
    check.add_argument("--no-compile", action="store_true", help="only read the source; run nothing")
    check.add_argument("--fix", action="store_true", help="apply the quick fixes, then report what is left")
    check.add_argument("--format", choices=("text", "json", "sarif", "github"), default="text")

    explain = command("explain", "cli.explain:explain", "print a rule's page, or list the rules")
    explain.add_argument("rule", nargs="?", metavar="RULE")

    doctor = command("doctor", "cli.doctor:doctor", "say which features work here, and how to get the others")
    doctor.add_argument("folder", nargs="?", type=Path, default=Path(), metavar="FOLDER", help="the project's")

    ptx = command("ptx", "cli.ptx:ptx", "print the PTX of a file's kernels")
    run = command("run", "cli.run:run", "run a kernel on the GPU, or without one on the CPU")
    sanitize = command("sanitize", "cli.run:sanitize", "run a kernel under compute-sanitizer")
    debug = command("debug", "cli.run:debug", "open a kernel in cuda-gdb, stopped at its first line")
    test = command("test", "cli.test:test", "run the saved runs, and compare their outputs with those expected")
    launch = command("launch", "cli.run:launch", "run what `run --prepare` saved; it needs no Rust")
    prove = command("prove", "cli.prove:prove", "decide races, bounds and barriers, for a .rs, .ptx or .cu file")
    for one in (ptx, run, sanitize, debug, prove):
        one.add_argument("file", type=Path, metavar="FILE")
        one.add_argument("--kernel", metavar="NAME", help="needed where the file has several; `k::<8>` for an instance")
    for one in (check, ptx, run, sanitize, debug, test, prove):
        one.add_argument("--features", type=_features, action="extend", metavar="A,B", help="Cargo features")
        one.add_argument("--no-default-features", action="store_true")
    for one in (ptx, run, sanitize, test):
        one.add_argument("--compiler", choices=COMPILERS, default="auto", help="auto: cargo-oxide if it is set up")
    for one in (ptx, run):
        one.add_argument("--arch", type=_architecture, help="such as sm_90")
    ptx.add_argument("--source", action="store_true", help="put each source line above its instructions")
    ptx.add_argument("--sass", action="store_true", help="print the machine code instead; needs nvdisasm")
    for one in (run, sanitize, debug, prove):
        one.add_argument("--grid", type=_extents, metavar="X[,Y,Z]")
        one.add_argument("--block", type=_extents, metavar="X[,Y,Z]")
        one.add_argument("--shared", type=_count, metavar="BYTES", help="dynamic shared memory")
    for one in (run, sanitize, debug):
        values = "2.5, [1,2,3], zeros:N, ones:N, range:N, random:N or @file.npy"
        one.add_argument("--arg", type=_argument, action="append", default=[], metavar="NAME=VALUE", help=values)
        one.add_argument("--run", metavar="NAME", help="start from this saved run")
    for one in (run, test, launch):
        one.add_argument("--on", choices=("auto", "gpu", "cpu"), help="auto: the GPU if there is one")
        one.add_argument("--timeout", type=_seconds, metavar="SECONDS")
    for one in (run, sanitize, debug, test, launch):
        one.add_argument("--device", type=_count, metavar="N", help="which GPU")
    for one in (run, sanitize, test, launch, doctor, prove):
        one.add_argument("--format", choices=("text", "json"), default="text")
    for one in (run, launch):
        one.add_argument("--out", type=Path, metavar="FOLDER", help="save each output there, as NAME.npy")
    run.add_argument("--save", metavar="NAME", help="keep this run in oxide-runs.toml")
    run.add_argument("--expect", action="store_true", help="with --save: expect these outputs from now on")
    run.add_argument("--prepare", type=Path, metavar="FOLDER", help="save the launch for `launch`, and do not run it")
    tools = ("memcheck", "racecheck", "synccheck", "initcheck")
    sanitize.add_argument("--tool", choices=tools, action="append", help="by default all four")
    prove.set_defaults(compiler="embedded")
    prove.add_argument("--assume", action="append", default=[], metavar="CONDITION", help="such as 'x.len() >= n'")
    prove.add_argument("--timeout", dest="prove_timeout", type=_seconds, metavar="SECONDS", help="for each property")
    prove.add_argument("--pure-externals", action="store_true", help="in .ptx and .cu: they only give a result")
    prove.add_argument("-I", dest="include", action="append", default=[], metavar="FOLDER", help="for CUDA C++")
    prove.add_argument("-D", dest="define", action="append", default=[], metavar="NAME[=VALUE]", help="for CUDA C++")
    debug.set_defaults(compiler="embedded")
    debug.add_argument("--line", type=_count, metavar="N", help="stop there instead")
    debug.add_argument("--thread", type=_ids, metavar="X[,Y,Z]", help="stop only for this thread")
    debug.add_argument("--in-block", type=_ids, metavar="X[,Y,Z]", help="of this block")
    debug.add_argument("--program", action="store_true", help="debug FILE's `main`, built by cargo-oxide")
    debug.add_argument("--ex", action="append", default=[], metavar="COMMAND", help="for cuda-gdb, once stopped")
    test.add_argument("paths", nargs="*", type=Path, default=[Path()], metavar="PATH", help="a folder or a .rs file")
    test.add_argument("--run", action="append", default=[], metavar="NAME", help="only this saved run")
    launch.add_argument("folder", type=Path, metavar="FOLDER")
    launch.add_argument("--sanitize", action="store_true", help="under compute-sanitizer")
    return top


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    options = parser().parse_args(arguments)
    # NumPy does no linear algebra here, and its thread pool is slow to start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    # Analysis makes many short-lived objects. Collecting less often saves time, and keeps pauses out of typing.
    gc.set_threshold(100_000, 10, 10)
    # Each command imports only what it needs, so that the quick ones start quickly.
    module, function = options.handler.split(":")
    handler = getattr(importlib.import_module(f"oxide_lsp.{module}"), function)
    gc.freeze()
    try:
        sys.exit(handler(options))
    except ToolError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(FAILED)
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(FAILED)
