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


def _bytes(text: str) -> int:
    if not re.fullmatch(r"\d{1,9}", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of bytes")
    return int(text)


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(prog="oxide-lsp", description="Check, compile, run and debug cuda-oxide kernels.")
    top.add_argument("--version", action="version", version=f"oxide-lsp {__version__}")
    commands = top.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, handler: str, description: str) -> argparse.ArgumentParser:
        made = commands.add_parser(name, help=description, description=description)
        made.set_defaults(handler=handler)
        return made

    serve = command("serve", "server.app:serve", "speak the Language Server Protocol on standard input and output")
    serve.add_argument("--stdio", action="store_true", help="the default; some clients pass it")

    check = command("check", "cli.check:check", "report mistakes in kernels and their launches")
    check.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="a folder, a crate or a .rs file")
    check.add_argument("--no-compile", action="store_true", help="only read the source; run nothing")
    check.add_argument("--fix", action="store_true", help="apply the quick fixes, then report what is left")
    check.add_argument("--format", choices=("text", "json", "sarif", "github"), default="text")

    explain = command("explain", "cli.explain:explain", "print a rule's page, or list the rules")
    explain.add_argument("rule", nargs="?", metavar="RULE")

    ptx = command("ptx", "cli.kernel:ptx", "print the PTX of a file's kernels")
    run = command("run", "cli.kernel:run", "run a kernel on the GPU")
    debug = command("debug", "cli.kernel:debug", "open a kernel in cuda-gdb, stopped at its first line")
    for one in (ptx, run, debug):
        one.add_argument("file", type=Path, metavar="FILE")
        one.add_argument("--kernel", metavar="NAME", help="needed where the file has several")
        one.add_argument("--features", type=_features, action="extend", metavar="A,B", help="Cargo features")
        one.add_argument("--no-default-features", action="store_true")
    ptx.add_argument("--arch", type=_architecture, help="such as sm_90")
    ptx.add_argument("--compiler", choices=COMPILERS, default="auto", help="auto: cargo-oxide if it is set up")
    ptx.add_argument("--source", action="store_true", help="put each source line above its instructions")
    ptx.add_argument("--sass", action="store_true", help="print the machine code instead; needs nvdisasm")
    for one in (run, debug):
        one.add_argument("--grid", type=_extents, metavar="X[,Y,Z]")
        one.add_argument("--block", type=_extents, metavar="X[,Y,Z]")
        one.add_argument("--shared", type=_bytes, metavar="BYTES", help="dynamic shared memory")
        values = "2.5, [1,2,3], zeros:N, ones:N, range:N or @file.npy"
        one.add_argument("--arg", type=_argument, action="append", default=[], metavar="NAME=VALUE", help=values)
    run.add_argument("--on", choices=("auto", "gpu"), default="auto")
    run.add_argument("--format", choices=("text", "json"), default="text")
    debug.add_argument("--ex", action="append", default=[], metavar="COMMAND", help="for cuda-gdb, once stopped")
    return top


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    options = parser().parse_args(arguments)
    # NumPy does no linear algebra here, and its thread pool is slow to start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    # Each command imports only what it needs, so that the quick ones start quickly.
    module, function = options.handler.split(":")
    handler = getattr(importlib.import_module(f"oxide_lsp.{module}"), function)
    # Analysis makes many short-lived objects. Collecting less often saves time, and keeps pauses out of typing.
    gc.freeze()
    gc.set_threshold(100_000, 10, 10)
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
