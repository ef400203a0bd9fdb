"""How rustc is called for each crate of a device view."""

from collections.abc import Mapping
from dataclasses import replace

from oxide_analyzers.model.configuration import Configuration
from oxide_analyzers.model.dialect import KernelToolchain
from oxide_analyzers.model.program import Crate
from oxide_analyzers.syntax.conditions import TEST, Option
from oxide_lsp.compile.embedded import rustc
from oxide_lsp.compile.embedded.slicing.growth import Slice
from oxide_lsp.compile.embedded.slicing.surroundings import Surroundings
from oxide_lsp.compile.embedded.slicing.view import DeviceView
from oxide_lsp.compile.result import Request
from oxide_lsp.workspace.cargo import TargetKind
from oxide_lsp.workspace.files import disk_stamp

_AS_RUST_CUDA = frozenset({Option("target_os", "cuda"), Option("target_arch", "nvptx64")})


def is_rust_cuda(request: Request, crate: Crate) -> bool:
    kernels = request.analysis.kernels
    return any(kernel.crate is crate and kernel.toolchain is KernelToolchain.RUST_CUDA for kernel in kernels)


def configurations(
    request: Request, compiler_options: frozenset[Option], crate: Crate, is_test: bool
) -> dict[Crate, Configuration]:
    """The exact one of each crate, when `crate` is compiled. `is_test` turns `cfg(test)` on for that one."""
    exact = {}
    for other in request.analysis.program.crates:
        options = other.spec.configuration.options | compiler_options
        if is_rust_cuda(request, other):
            options |= _AS_RUST_CUDA
        if (is_test and other is crate) or request.project.origin(other).target.kind in (
            TargetKind.TEST,
            TargetKind.BENCH,
        ):
            options |= {TEST}
        exact[other] = replace(other.spec.configuration, options=options, knows_compiler=True)
    return exact


def call_for(
    request: Request,
    surroundings: Surroundings,
    view: DeviceView,
    crate: Crate,
    earlier: Mapping[Crate, rustc.Output],
    slice_: Slice,
) -> rustc.Call:
    """`earlier` has the crates of the view that come before this one."""
    externs = request.analysis.program.externs(crate)
    files = {path: file.render() for other in (*earlier, crate) for path, file in view.files[other].items()}
    local_crates = []
    for index, (other, output) in enumerate(earlier.items()):
        names = tuple(name for name, used in externs.items() if used is other)
        local_crates.append(rustc.LocalCrate(f"{other.spec.name}-{index}", names, output.metadata))
    return rustc.Call(
        crate.spec.root,
        tuple({crate.spec.root: b"", **files}.items()),
        _flags(request, surroundings, crate),
        tuple(local_crates),
        is_dependency=len(earlier) + 1 < len(view.files),
        environment=tuple(crate.spec.environment.items()) if slice_.reads_environment else (),
        data_stamps=tuple(map(disk_stamp, view.data_files)),
    )


def _flags(request: Request, surroundings: Surroundings, crate: Crate) -> tuple[str, ...]:
    library = surroundings.library
    origin = request.project.origin(crate)
    flags = [f"--crate-name={crate.spec.name}", f"--edition={origin.target.edition}"]
    options = surroundings.configurations[crate].options - surroundings.compiler_options
    flags += sorted(f"--cfg={option}" for option in options)
    for alias, package in crate.spec.renamed.items():
        flags += [f"--extern={alias}={file}" for name, file in library.externs if name == package != alias]
    for dependency in {dependency.name_in_code: dependency for dependency in origin.dependencies}.values():
        if artifact := library.dependencies.get(dependency.identity):
            name = artifact.crate if dependency.alias == dependency.package else dependency.name_in_code
            flags += [f"--extern={name}={file}" for file in artifact.files]
    flags += rustc.FLAGS[request.purpose]
    return (*flags, *library.flags)
