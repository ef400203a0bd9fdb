"""What a project tells cargo-oxide: `.cargo/cuda-oxide.toml`, and the environment that Cargo adds."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from oxide_lsp.workspace.cargo import BAD_MANIFEST
from oxide_lsp.workspace.files import Files, key
from oxide_lsp.workspace.settings import ARCHITECTURE

_PREFIX = "CUDA_OXIDE_"
_READ = (_PREFIX, "CUDA_COMPUTE_CAP")


@dataclass(frozen=True)
class BuildConfig:
    arch: str | None = None
    backend: Path | None = None
    rustflags: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    """The variables that a build sees, as far as they are cuda-oxide's or the project's."""


def read(folder: Path, files: Files) -> BuildConfig:
    home, own = _nearest(folder, "cuda-oxide.toml", files)
    inherited = {name: value for name, value in os.environ.items() if name.startswith(_READ)}
    cargos = _variables(_nearest(folder, "config.toml", files)[1])
    env = {n: v for n, v in cargos.items() if n.startswith(_READ)} | _variables(own)
    env = {name: os.environ.get(name, value) for name, value in env.items()} | inherited
    named = (inherited.get(f"{_PREFIX}TARGET"), own.get("default-arch"), env.get(f"{_PREFIX}TARGET"))
    arch = next((str(one) for one in named if re.fullmatch(ARCHITECTURE, str(one))), None)
    backend = inherited.get(f"{_PREFIX}BACKEND") or own.get("backend")
    flags = own.get("extra-rustflags")
    rustflags = tuple(map(str, flags)) if isinstance(flags, list) else ()
    return BuildConfig(arch, home / str(backend) if backend else None, rustflags, env)


def _nearest(folder: Path, name: str, files: Files) -> tuple[Path, dict[str, Any]]:
    for candidate in (folder, *folder.parents):
        if isinstance(table := files.toml(key(candidate / ".cargo" / name), BAD_MANIFEST), dict):
            return candidate / ".cargo", table
    return folder, {}


def _variables(table: Mapping[str, Any]) -> dict[str, str]:
    listed = table.get("env")
    entries = listed.items() if isinstance(listed, dict) else ()
    return {name: str(value.get("value", "") if isinstance(value, dict) else value) for name, value in entries}
