"""What a project tells cargo-oxide: `.cargo/cuda-oxide.toml`, and the environment that Cargo adds."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from oxide_lsp.workspace import cargo_config
from oxide_lsp.workspace.cargo import BAD_MANIFEST
from oxide_lsp.workspace.cargo_config import ConfigFile
from oxide_lsp.workspace.files import Files, key
from oxide_lsp.workspace.settings import ARCHITECTURE
from oxide_lsp.workspace.tables import strings

_TARGET_VARIABLE = "CUDA_OXIDE_TARGET"
_BACKEND_VARIABLE = "CUDA_OXIDE_BACKEND"
_RELEVANT_PREFIXES = ("CUDA_OXIDE_", "CUDA_COMPUTE_CAP")


@dataclass(frozen=True)
class BuildConfig:
    arch: str | None = None
    backend: Path | None = None
    rustflags: tuple[str, ...] = ()
    """Those that cargo-oxide adds."""
    env: Mapping[str, str] = field(default_factory=dict)
    """The variables that a build sees, as far as they are cuda-oxide's or the project's."""


def read(folder: Path, files: Files) -> BuildConfig:
    config = _nearest(folder, files)
    inherited = _relevant(os.environ)
    from_cargo = _relevant(cargo_config.variables(cargo_config.config_files(folder, files)))
    env = from_cargo | cargo_config.variables([config]) | inherited
    named = (inherited.get(_TARGET_VARIABLE), config.table.get("default-arch"), env.get(_TARGET_VARIABLE))
    spelled = (re.sub(r"^(?:compute_|(?=\d))", "sm_", str(name)) for name in named)  # cargo-oxide takes all three
    arch = next((name for name in spelled if re.fullmatch(ARCHITECTURE, name)), None)
    backend = inherited.get(_BACKEND_VARIABLE) or config.table.get("backend")
    return BuildConfig(
        arch,
        backend=config.path.parent / str(backend) if backend else None,
        rustflags=tuple(strings(config.table.get("extra-rustflags"))),
        env=env,
    )


def _relevant(variables: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in variables.items() if name.startswith(_RELEVANT_PREFIXES)}


def _nearest(folder: Path, files: Files) -> ConfigFile:
    for candidate in (folder, *folder.parents):
        path = candidate / ".cargo" / "cuda-oxide.toml"
        table = files.toml(key(path), BAD_MANIFEST)
        if isinstance(table, dict):
            return ConfigFile(path, table)
    return ConfigFile(folder / "cuda-oxide.toml", {})
