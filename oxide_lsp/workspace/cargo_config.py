"""Cargo's own configuration, `.cargo/config.toml`: the flags and variables that it gives rustc."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from oxide_analyzers.syntax.conditions import Option
from oxide_lsp.workspace import folders, platforms
from oxide_lsp.workspace.cargo import BAD_MANIFEST
from oxide_lsp.workspace.files import Files, key
from oxide_lsp.workspace.platforms import Platform
from oxide_lsp.workspace.tables import Table, strings, table_in


@dataclass(frozen=True, slots=True)
class ConfigFile:
    path: Path
    table: Table

    @property
    def base(self) -> Path:
        """What its relative paths start from."""
        return self.path.parent.parent


def config_files(folder: Path, files: Files) -> list[ConfigFile]:
    """Those that Cargo reads when it is run in a folder, the one that counts most first."""
    configs = []
    for names in _possible_files(folder, folders.cargo_home()):
        for name in names:
            table = files.toml(name, BAD_MANIFEST)
            if isinstance(table, dict):
                configs.append(ConfigFile(Path(name), table))
                break
    return configs


@lru_cache(maxsize=256)
def _possible_files(folder: Path, cargo_home: Path) -> list[tuple[str, str]]:
    """For each folder that Cargo looks in, the two names that it tries."""
    homes = dict.fromkeys([*(parent / ".cargo" for parent in (folder, *folder.parents)), cargo_home])
    return [(key(home / "config"), key(home / "config.toml")) for home in homes]


def rustflags(configs: Sequence[ConfigFile], platform: Platform) -> list[str]:
    """Cargo takes them from the first of four places that has any."""
    if "CARGO_ENCODED_RUSTFLAGS" in os.environ:
        return os.environ["CARGO_ENCODED_RUSTFLAGS"].split("\x1f")
    if "RUSTFLAGS" in os.environ:
        return os.environ["RUSTFLAGS"].split()
    triple_in_capitals = re.sub(r"\W", "_", platform.triple).upper()
    for_target = os.environ.get(f"CARGO_TARGET_{triple_in_capitals}_RUSTFLAGS", "").split()
    for_build = os.environ.get("CARGO_BUILD_RUSTFLAGS", "").split()
    for config in configs:
        by_platform = table_in(config.table, "target")
        for name in filter(platform.matches, by_platform):
            for_target += _flags(table_in(by_platform, name))
        for_build += _flags(table_in(config.table, "build"))
    return for_target or for_build


def cfg_options(flags: Sequence[str]) -> frozenset[Option]:
    """What the `--cfg` flags among these set."""
    written = []
    for previous, flag in zip(["", *flags], flags, strict=False):
        if previous == "--cfg":
            written.append(flag)
        elif flag.startswith(("--cfg=", "--cfg ")):
            written.append(flag[len("--cfg=") :])
    return platforms.options_of(written)


def variables(configs: Sequence[ConfigFile]) -> dict[str, str]:
    """Those of the `[env]` tables, with the values that a build sees."""
    return dict(pair for config in reversed(configs) for pair in _variables(config))


def _variables(config: ConfigFile) -> Iterator[tuple[str, str]]:
    for name, written in table_in(config.table, "env").items():
        entry = written if isinstance(written, dict) else {"value": written}
        value = str(entry.get("value", ""))
        if entry.get("relative"):
            value = str(config.base / value)
        yield name, value if entry.get("force") else os.environ.get(name, value)


def _flags(table: Table) -> list[str]:
    written = table.get("rustflags")
    return written.split() if isinstance(written, str) else strings(written)
