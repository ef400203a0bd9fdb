"""Which Cargo features are on, in a package and in what it depends on."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from oxide_lsp.workspace.cargo import Package
from oxide_lsp.workspace.device_crate import PACKAGE
from oxide_lsp.workspace.settings import Compile


@dataclass(slots=True)
class Features:
    own: set[str] = field(default_factory=set)
    asked: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """Of each dependency, by the name that code uses."""


def chosen(package: Package, settings: Compile) -> list[str]:
    """Those to ask Cargo for, besides the default ones. Without its `cuda-device` a package has no kernels."""
    device = {name for name, dependency in package.dependencies.items() if dependency.package == PACKAGE}
    needed = (
        name
        for name, entries in package.features.items()
        if any(_alias(one) in device for one in entries if "/" not in one)
    )
    wanted = [name for name in settings.features if name in package.features or _alias(name) in package.dependencies]
    return list(dict.fromkeys((*wanted, *(name for name in needed if name != "default"))))


def resolve(roots: list[Package], local: Mapping[Path, Package], settings: Compile) -> dict[Path, Features]:
    """By each package's folder. As in Cargo, a package gets all that any of its users asks for."""
    found = {folder: Features() for folder in local}
    waiting = [
        (root, name) for root in roots for name in chosen(root, settings) + ["default"] * settings.default_features
    ]
    for package in local.values():
        waiting += [
            (package, f"{alias}?/{name}") for alias, one in package.dependencies.items() for name in one.features
        ]
    while waiting:
        package, name = waiting.pop()
        features, (head, _, inner) = found[package.folder], name.partition("/")
        if inner and (dependency := package.dependencies.get(_alias(head))):
            features.asked[_alias(head)].add(inner)
            waiting += [(local[dependency.folder], inner)] if dependency.folder and dependency.folder in local else []
            waiting += [(package, head)] if not head.endswith("?") else []
        elif not inner and not name.startswith("dep:") and name not in features.own:
            features.own.add(name)
            waiting += [(package, entry) for entry in package.features.get(name, ())]
    return found


def _alias(entry: str) -> str:
    return entry.removeprefix("dep:").partition("/")[0].removesuffix("?").replace("-", "_")
