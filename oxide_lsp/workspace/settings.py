"""The settings, with one schema for `oxide-lsp.toml` and for editors."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, is_dataclass, replace
from typing import Any, TypeVar

from oxide_lsp.errors import ToolError

FILE_NAME = "oxide-lsp.toml"
FORMAT_VERSION = 1
ARCHITECTURE = r"sm_\d{2,3}[af]?"
COMPILERS = ("auto", "embedded", "cargo-oxide")

_LEVELS = "error|warning|info|hint|off"

Section = TypeVar("Section")


class SettingError(ToolError):
    """One setting is wrong."""

    def __init__(self, name: str, message: str) -> None:
        super().__init__(message)
        self.name = name
        """With its section, as in `compile.arch`."""


def setting(default: Any, description: str, pattern: str | None = None) -> Any:
    return field(default=default, metadata={"description": description, "pattern": pattern})


@dataclass(frozen=True)
class Compile:
    enable: bool = setting(True, "Compile kernels in the background, for compiler errors and PTX.")
    compiler: str = setting(
        "auto",
        "`auto` also builds with cargo-oxide on save, where it is set up. `embedded` only previews. "
        "`cargo-oxide` is `auto`, and says so when cargo-oxide is missing.",
        "|".join(COMPILERS),
    )
    rust_errors: bool = setting(
        True, "Show rustc's errors in device code. Turn it off in an editor that shows them twice beside rust-analyzer."
    )
    arch: str = setting(
        "",
        "The GPU architecture, such as `sm_90`. By default the project's, else your GPU's, else sm_80.",
        f"{ARCHITECTURE}|",
    )
    features: tuple[str, ...] = setting(
        (),
        "The Cargo features to turn on. With none, those that switch the kernels and their launches on are chosen; "
        '`["default"]` stops that.',
    )
    default_features: bool = setting(True, "Turn on a package's default features.")
    rustc: str = setting("", "The rustc to use. By default the project's pinned toolchain if installed, else yours.")
    llvm: str = setting(
        "toolchain", "The LLVM to prefer for emitting PTX: `toolchain` or `llvmlite`.", "toolchain|llvmlite"
    )
    timeout: float = setting(60.0, "Seconds after which a compiler is stopped.")
    build_timeout: float = setting(1800.0, "Seconds after which a Cargo build is stopped.")
    cache_megabytes: float = setting(
        4096.0, "The size that the cache is kept under. What was used longest ago goes first."
    )


@dataclass(frozen=True)
class Run:
    on: str = setting("auto", "Where kernels run: `gpu`, `cpu`, or `auto` for the GPU if there is one.", "auto|gpu|cpu")
    device: int = setting(0, "Which GPU, in CUDA's order.", r"\d+")
    timeout: float = setting(30.0, "Seconds after which a kernel is stopped.")
    sanitize_timeout: float = setting(120.0, "Seconds after which each of compute-sanitizer's tools is stopped.")


@dataclass(frozen=True)
class Cuda:
    sources: tuple[str, ...] = setting(
        (), "More CUDA C++ sources, as globs from the package, where `build.rs` computes them."
    )
    flags: tuple[str, ...] = setting(
        (), "More flags for CUDA C++, such as `-Iinclude`, where `build.rs` computes them."
    )


@dataclass(frozen=True)
class Prove:
    enable: bool = setting(True, "Prove the kernels of open files while you are idle, and those that `check` compiles.")
    timeout: float = setting(10.0, "Seconds after which the verdict on races, on bounds or on barriers is unknown.")


@dataclass(frozen=True)
class Cost:
    enable: bool = setting(
        True, "Estimate the time of the kernels of open files while you are idle, and of those that `check` compiles."
    )
    gpu: str = setting("", "The GPU to estimate for, such as `a100` or `rtx4090`. By default `h100`.")


@dataclass(frozen=True)
class Debug:
    gdb: str = setting("", "The cuda-gdb to use. By default the one on PATH or in the CUDA toolkit.")


@dataclass(frozen=True)
class Settings:
    compile: Compile = Compile()
    run: Run = Run()
    debug: Debug = Debug()
    prove: Prove = Prove()
    cost: Cost = Cost()
    cuda: Cuda = Cuda()
    rules: Mapping[str, str] = field(
        default_factory=dict,
        metadata={"description": "For a rule's name: `error`, `warning`, `info`, `hint` or `off`.", "pattern": _LEVELS},
    )


def overlaid(base: Section, given: object, prefix: str = "") -> Section:
    """`base` with the settings that `given` names."""
    assert is_dataclass(base) and not isinstance(base, type)
    if given is None or given == []:  # Lua cannot tell an empty table from an empty list
        return base
    if not isinstance(given, Mapping):
        section = prefix.rstrip(".") or "oxide-lsp"
        raise SettingError(section, f"`{section}` must be a table of settings")
    known = {entry.name: entry for entry in fields(base)}
    changes: dict[str, Any] = {}
    for key, value in given.items():
        if key not in known:
            raise SettingError(f"{prefix}{key}", f"`{prefix}{key}` is not a setting; use one of: {', '.join(known)}")
        current = getattr(base, key)
        if is_dataclass(current):
            changes[key] = overlaid(current, value, f"{prefix}{key}.")
        elif isinstance(current, Mapping):
            changes[key] = {**current, **_levels(value)}
        elif value is not None:
            changes[key] = _checked(f"{prefix}{key}", value, current, known[key].metadata)
    return replace(base, **changes)


def _levels(given: object) -> Mapping[str, str]:
    from oxide_analyzers.rules import ALL_RULES  # the command line reads this module before it needs the analyzers

    if not isinstance(given or {}, Mapping):
        raise SettingError("rules", "`rules` must be a table of rule names and severities")
    levels = dict(given) if isinstance(given, Mapping) else {}
    for name, level in levels.items():
        if name not in ALL_RULES:
            raise SettingError(f"rules.{name}", f"`{name}` is not a rule; `oxide-lsp explain` lists them")
        if not re.fullmatch(_LEVELS, str(level)):
            raise SettingError(
                f"rules.{name}", f"`rules.{name}` cannot be {level!r}; use one of: {_LEVELS.replace('|', ', ')}"
            )
    return levels


def _checked(name: str, value: object, current: object, about: Mapping[str, Any]) -> Any:
    if isinstance(current, tuple):
        if value == {} or (isinstance(value, list) and all(isinstance(entry, str) for entry in value)):
            return tuple(value)
        raise SettingError(name, f"`{name}` cannot be {value!r}; give a list of strings. {about['description']}")
    if isinstance(current, float):
        is_valid = type(value) in (int, float) and isinstance(value, int | float) and value > 0
    else:
        is_valid = type(value) is type(current) and bool(re.fullmatch(about["pattern"] or "(?s).*", str(value)))
    if not is_valid:
        raise SettingError(
            name, f"`{name}` cannot be {value!r}; give a {type(current).__name__}. {about['description']}"
        )
    return value


def from_file(base: Settings, table: Mapping[str, Any]) -> Settings:
    if table.get("version", FORMAT_VERSION) != FORMAT_VERSION:
        raise SettingError(
            "version", f"this oxide-lsp reads `version = {FORMAT_VERSION}`; upgrade it to read this file"
        )
    return overlaid(base, {key: value for key, value in table.items() if key != "version"})
