"""Rust-CUDA keeps kernels in a crate of their own, which only the host's build script names."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from oxide_analyzers.text import Source
from oxide_lsp.workspace import manifests
from oxide_lsp.workspace.cargo import MANIFEST, Package
from oxide_lsp.workspace.files import Files, key

_STRING = re.compile(rb'"/?((?:[^"\\]|\\.)*)"')


def has_kernels(package: Package) -> bool:
    return package.depends_on("cuda_std")


def partners(package: Package, files: Files) -> list[Package]:
    """The kernel crates that a package builds, and the packages that build it."""
    hosts = []
    for neighbour in manifests.neighbours(package, files) if has_kernels(package) else ():
        if any(built.folder == package.folder for built in _built_by(neighbour, files)):
            hosts.append(neighbour)
    return [*_built_by(package, files), *hosts]


def _built_by(package: Package, files: Files) -> Iterator[Package]:
    script = files.source(key(package.build_script)) if package.build_script else None
    if not isinstance(script, Source) or b"CudaBuilder" not in script.data:
        return
    places = (Path(os.path.normpath(package.folder / text.decode())) for text in _STRING.findall(script.data))
    for folder in dict.fromkeys(places):
        if folder != package.folder and files.source(key(folder / MANIFEST)):
            other = manifests.read_package(folder, files)
            if has_kernels(other):
                yield other
