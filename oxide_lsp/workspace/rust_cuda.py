"""Rust-CUDA keeps kernels in a crate of their own, which only the host's build script names."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from oxide_analyzers.text import Source
from oxide_lsp.workspace import cargo
from oxide_lsp.workspace.cargo import Package
from oxide_lsp.workspace.files import Files, key

_PATH = re.compile(rb'"/?((?:[^"\\]|\\.)*)"')


def has_kernels(package: Package) -> bool:
    return any(one.package.replace("-", "_") == "cuda_std" for one in package.dependencies.values())


def partners(package: Package, files: Files) -> list[Package]:
    """The kernel crates that a package builds, and the packages that build it."""
    near = cargo.neighbours(package, files) if has_kernels(package) else ()
    hosts = (host for host in near if any(one.folder == package.folder for one in _built_by(host, files)))
    return [*_built_by(package, files), *hosts]


def _built_by(package: Package, files: Files) -> Iterator[Package]:
    script = files.source(key(package.folder / "build.rs"))
    if isinstance(script, Source) and b"CudaBuilder" in script.data:
        places = (Path(os.path.normpath(package.folder / text.decode())) for text in _PATH.findall(script.data))
        for folder in dict.fromkeys(place for place in places if place != package.folder):
            if files.source(key(folder / cargo.MANIFEST)) and has_kernels(other := cargo.read_package(folder, files)):
                yield other
