"""The commands and their options."""

import argparse
import re
from argparse import ArgumentParser
from collections.abc import Callable
from pathlib import Path

from oxide_lsp import __version__, logs
from oxide_lsp.workspace.settings import ARCHITECTURE, COMPILERS

# Values


def _extents(text: str) -> tuple[int, ...]:
    from oxide_lsp.launch import literals  # it loads NumPy, which `--help` should not wait for

    try:
        return literals.extents(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not X, X,Y or X,Y,Z, each 1 or more") from None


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


def _tolerance(text: str) -> float:
    if not re.fullmatch(r"\d*\.?\d+([eE]-?\d{1,2})?", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a tolerance such as 1e-3")
    return float(text)


def _ids(text: str) -> tuple[int, ...]:
    ids = [_count(part) for part in text.replace(" ", "").split(",", 2)]
    return (*ids, 0, 0)[:3]


def _element(text: str) -> tuple[str, int]:
    element = re.fullmatch(r"(.+)\[(\d{1,18})\]", text.strip())
    if element is None:
        raise argparse.ArgumentTypeError(f"{text!r} is not an element such as out[32]")
    return element[1], int(element[2])


# Options that several commands have


def _kernel_options(command: ArgumentParser) -> None:
    command.add_argument("file", type=Path, metavar="FILE")
    command.add_argument("--kernel", metavar="NAME", help="needed where the file has several; `k::<8>` for an instance")
    _feature_options(command)


def _feature_options(command: ArgumentParser) -> None:
    command.add_argument("--features", type=_features, action="extend", metavar="A,B", help="Cargo features")
    command.add_argument("--no-default-features", action="store_true")


def _compiler_option(command: ArgumentParser) -> None:
    command.add_argument("--compiler", choices=COMPILERS, default="auto", help="auto: cargo-oxide if it is set up")


def _architecture_option(command: ArgumentParser) -> None:
    command.add_argument("--arch", type=_architecture, help="such as sm_90")


def _geometry_options(command: ArgumentParser) -> None:
    command.add_argument("--grid", type=_extents, metavar="X[,Y,Z]")
    command.add_argument("--block", type=_extents, metavar="X[,Y,Z]")
    command.add_argument("--shared", type=_count, metavar="BYTES", help="dynamic shared memory")


def _launch_options(command: ArgumentParser) -> None:
    _kernel_options(command)
    _geometry_options(command)
    _argument_options(command)


def _argument_options(command: ArgumentParser) -> None:
    values = "2.5, [1,2,3], zeros:N, ones:N, range:N, random:N or @file.npy"
    command.add_argument("--arg", type=_argument, action="append", default=[], metavar="NAME=VALUE", help=values)
    command.add_argument("--run", metavar="NAME", help="start from this saved run")
    _device_option(command)


def _device_option(command: ArgumentParser) -> None:
    command.add_argument("--device", type=_count, metavar="N", help="which GPU")


def _executor_options(command: ArgumentParser) -> None:
    command.add_argument("--on", choices=("auto", "gpu", "cpu"), help="auto: the GPU if there is one")
    command.add_argument("--timeout", type=_seconds, metavar="SECONDS")


def _format_option(command: ArgumentParser) -> None:
    command.add_argument("--format", choices=("text", "json"), default="text")


def _output_option(command: ArgumentParser) -> None:
    command.add_argument("--out", type=Path, metavar="FOLDER", help="save each output there, as NAME.npy")


# Each command's options


def _serve(command: ArgumentParser) -> None:
    command.add_argument("--stdio", action="store_true", help="the default; some clients pass it")


def _check(command: ArgumentParser) -> None:
    command.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="a folder, a crate or a .rs file")
    command.add_argument("--no-compile", action="store_true", help="only read the source; run nothing")
    command.add_argument("--no-prove", action="store_true", help="compile, but do not run the prover")
    command.add_argument("--fix", action="store_true", help="apply the quick fixes, then report what is left")
    command.add_argument("--format", choices=("text", "json", "sarif", "github"), default="text")
    _feature_options(command)


def _explain(command: ArgumentParser) -> None:
    command.add_argument("rule", nargs="?", metavar="RULE")


def _doctor(command: ArgumentParser) -> None:
    command.add_argument("folder", nargs="?", type=Path, default=Path(), metavar="FOLDER", help="the project's")
    _format_option(command)


def _ptx(command: ArgumentParser) -> None:
    _kernel_options(command)
    _compiler_option(command)
    _architecture_option(command)
    command.add_argument("--source", action="store_true", help="put each source line above its instructions")
    command.add_argument("--sass", action="store_true", help="print the machine code instead; needs nvdisasm")


def _run(command: ArgumentParser) -> None:
    _launch_options(command)
    _compiler_option(command)
    _architecture_option(command)
    _executor_options(command)
    _format_option(command)
    _output_option(command)
    command.add_argument("--save", metavar="NAME", help="keep this run in oxide-runs.toml")
    command.add_argument("--expect", action="store_true", help="with --save: expect these outputs from now on")
    command.add_argument("--replace", action="store_true", help="let --save replace the run of another kernel")
    command.add_argument("--prepare", type=Path, metavar="FOLDER", help="save the launch for `launch`; do not run it")


def _sanitize(command: ArgumentParser) -> None:
    _launch_options(command)
    _compiler_option(command)
    _format_option(command)
    tools = ("memcheck", "racecheck", "synccheck", "initcheck")
    command.add_argument("--tool", choices=tools, action="append", help="by default all four")


def _debug(command: ArgumentParser) -> None:
    _launch_options(command)
    command.set_defaults(compiler="embedded")
    on_help = "auto: cuda-gdb if that and a GPU are there, else the emulator"
    command.add_argument("--on", choices=("auto", "gpu", "cpu"), help=on_help)
    command.add_argument("--line", type=_count, metavar="N", help="stop there instead")
    command.add_argument("--thread", type=_ids, metavar="X[,Y,Z]", help="stop only for this thread")
    command.add_argument("--in-block", type=_ids, metavar="X[,Y,Z]", help="of this block")
    command.add_argument("--last-store", type=_element, metavar="BUFFER[N]", help="stop where that was last written")
    command.add_argument("--program", action="store_true", help="debug FILE's `main`, built by cargo-oxide")
    command.add_argument("--ex", action="append", default=[], metavar="COMMAND", help="for the debugger, once stopped")


def _cost(command: ArgumentParser) -> None:
    _launch_options(command)
    _compiler_option(command)
    _architecture_option(command)
    _format_option(command)
    command.add_argument("--gpu", metavar="NAME", help="which GPU to estimate for, such as h100, a100 or rtx4090")


def _profile(command: ArgumentParser) -> None:
    _launch_options(command)
    _compiler_option(command)
    _format_option(command)
    command.add_argument("--report", type=Path, metavar="FILE", help="where to keep the .ncu-rep, for `ncu-ui`")


def _tune(command: ArgumentParser) -> None:
    _kernel_options(command)
    _argument_options(command)
    _architecture_option(command)
    _executor_options(command)
    _format_option(command)
    command.set_defaults(compiler="embedded")
    for flag, metavar, explanation in (
        ("--vary", "NAME=A,B,C", "values for a constant, a generic parameter, or `block`"),
        ("--set", "NAME=VALUE", "a constant's value in all variants"),
        ("--where", "CONDITION", "only these combinations, such as 'BM * BN / (TM * TN) <= 1024'"),
        ("--against", "KERNEL", "compare with this one too: a name, a FILE, or FILE:NAME"),
    ):
        command.add_argument(flag, action="append", default=[], metavar=metavar, help=explanation)
    for flag, example in (("--grid", "n / BN, n / BM"), ("--block", "TILE, TILE"), ("--shared", "4 * block.x")):
        command.add_argument(flag, metavar="FORMULA", help=f"the first variant's, or a formula such as '{example}'")
    command.add_argument("--max-variants", type=_count, metavar="N", help="search if there are more; by default 64")
    command.add_argument("--rtol", type=_tolerance, metavar="X", help="for floats in the outputs; by default 1e-4")
    command.add_argument("--atol", type=_tolerance, metavar="X", help="by default rtol times their median magnitude")
    command.add_argument("--prove-timeout", type=_seconds, metavar="SECONDS", help="for each property")
    command.add_argument("--gpu", metavar="NAME", help="with no GPU, the one to estimate for")
    command.add_argument("--prepare", type=Path, metavar="FOLDER", help="save the variants for `tune FOLDER` to time")


def _test(command: ArgumentParser) -> None:
    command.add_argument("paths", nargs="*", type=Path, default=[Path()], metavar="PATH", help="a folder or a .rs file")
    command.add_argument("--run", action="append", default=[], metavar="NAME", help="only this saved run")
    _feature_options(command)
    _compiler_option(command)
    _executor_options(command)
    _device_option(command)
    _format_option(command)


def _launch(command: ArgumentParser) -> None:
    command.add_argument("folder", type=Path, metavar="FOLDER")
    command.add_argument("--sanitize", action="store_true", help="under compute-sanitizer")
    _executor_options(command)
    _device_option(command)
    _format_option(command)
    _output_option(command)


def _prove(command: ArgumentParser) -> None:
    _kernel_options(command)
    _geometry_options(command)
    _format_option(command)
    command.set_defaults(compiler="embedded")
    command.add_argument("--assume", action="append", default=[], metavar="CONDITION", help="such as 'x.len() >= n'")
    command.add_argument("--timeout", dest="prove_timeout", type=_seconds, metavar="SECONDS", help="for each property")
    command.add_argument("--pure-externals", action="store_true", help="in .ptx and .cu: they only give a result")
    command.add_argument("-I", dest="include", action="append", default=[], metavar="FOLDER", help="for CUDA C++")
    command.add_argument("-D", dest="define", action="append", default=[], metavar="NAME[=VALUE]", help="for CUDA C++")


# Each has its name, the module in `cli` with a function of that name, what adds its options, and its description.
_COMMANDS: tuple[tuple[str, str, Callable[[ArgumentParser], None], str], ...] = (
    ("serve", "serve", _serve, "speak the Language Server Protocol on standard input and output"),
    ("check", "check", _check, "report mistakes in kernels and their launches"),
    ("explain", "explain", _explain, "print a rule's page, or list the rules"),
    ("doctor", "doctor", _doctor, "say which features work here, and how to get the others"),
    ("ptx", "ptx", _ptx, "print the PTX of a file's kernels"),
    ("run", "run", _run, "run a kernel on the GPU, or without one on the CPU"),
    ("sanitize", "run", _sanitize, "run a kernel under compute-sanitizer"),
    ("debug", "run", _debug, "debug a kernel in cuda-gdb, or without a GPU on the emulator"),
    ("cost", "cost", _cost, "estimate a kernel's time and say what each line costs, with no GPU"),
    ("profile", "profile", _profile, "measure a kernel, or a prepared launch, line by line with Nsight Compute"),
    ("tune", "tune", _tune, "find the fastest variant of a kernel that is still right, or compare kernels"),
    ("test", "test", _test, "run the saved runs, and compare their outputs with those expected"),
    ("launch", "run", _launch, "run what `run --prepare` saved; it needs no Rust"),
    ("prove", "prove", _prove, "decide races, bounds and barriers, for a .rs, .ptx or .cu file"),
)


def parser() -> ArgumentParser:
    top = ArgumentParser(prog="oxide-lsp", description="Check, compile, run and debug cuda-oxide kernels.")
    top.add_argument("--version", action="version", version=f"oxide-lsp {__version__}")
    log_help = f"how much to log to standard error; by default ${logs.VARIABLE}, else {logs.DEFAULT_LEVEL}"
    top.add_argument("--log-level", choices=logs.LEVELS, help=log_help)
    commands = top.add_subparsers(required=True, metavar="COMMAND")
    for name, module, add_options, description in _COMMANDS:
        command = commands.add_parser(name, help=description, description=description)
        command.set_defaults(handler=f"oxide_lsp.cli.{module}:{name}")
        add_options(command)
        command.add_argument("--log-level", choices=logs.LEVELS, default=argparse.SUPPRESS, help=log_help)
    return top
