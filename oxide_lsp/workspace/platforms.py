"""The platform that Cargo builds for, which decides what `[target.*]` tables apply."""

import platform
import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass

from oxide_analyzers.syntax import conditions
from oxide_analyzers.syntax.conditions import Option

_ARCHITECTURES = {"amd64": "x86_64", "arm64": "aarch64"}


@dataclass(frozen=True, slots=True)
class Platform:
    triple: str
    options: frozenset[Option]

    def matches(self, table_name: str | None) -> bool:
        """`table_name` is a triple or a `cfg(...)`; None stands for every platform."""
        if table_name is None:
            return True
        if condition := re.fullmatch(r"\s*cfg\s*\((.*)\)\s*", table_name, re.DOTALL):
            return bool(conditions.holds(conditions.parse(condition[1]), self.options.__contains__))
        return table_name == self.triple


def options_of(written: Iterable[str]) -> frozenset[Option]:
    """From texts such as `unix` and `target_os="linux"`, as rustc prints and takes them."""
    parsed = (conditions.parse(text) for text in written)
    return frozenset(option for option in parsed if isinstance(option, Option))


def _platform(architecture: str, vendor: str, system: str, environment: str, family: str | None) -> Platform:
    values = {"arch": architecture, "vendor": vendor, "os": system, "env": environment}
    values |= {"endian": "little", "pointer_width": "64"}
    options = {Option(f"target_{name}", value) for name, value in values.items()}
    if family is not None:
        options |= {Option(family), Option("target_family", family)}
    parts = (architecture, vendor, "darwin" if system == "macos" else system, environment)
    return Platform("-".join(filter(None, parts)), frozenset(options))


def likely_host() -> Platform:
    """The usual Rust target for this machine, for where rustc cannot be asked."""
    machine = platform.machine().lower()
    architecture = _ARCHITECTURES.get(machine, machine)
    systems = {"win32": ("pc", "windows", "msvc", "windows"), "darwin": ("apple", "macos", "", "unix")}
    return _platform(architecture, *systems.get(sys.platform, ("unknown", "linux", "gnu", "unix")))


RUST_CUDA_DEVICE = _platform("nvptx64", "nvidia", "cuda", "", None)
"""Rust-CUDA builds a kernel crate for the GPU. cuda-oxide builds everything for the host."""
