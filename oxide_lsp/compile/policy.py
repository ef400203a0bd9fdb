"""Which back end compiles what, and whose PTX counts. The command line and the server both go by this.

Every kernel gets a preview, of the text as it is typed. A project may also have a build of its own, of the saved
files. Where that is current and will do, its PTX goes first.
"""

from collections.abc import Callable, Sequence

from oxide_analyzers.analysis import Analysis
from oxide_analyzers.model.dialect import KernelToolchain
from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.model.program import Crate
from oxide_lsp.compile.backend import BackendKind
from oxide_lsp.compile.result import Compilation, Entry
from oxide_lsp.workspace.project import Project

# A project with kernels of both gets the first.
_OWN_BUILDS = {
    KernelToolchain.CUDA_OXIDE: BackendKind.CARGO_OXIDE,
    KernelToolchain.RUST_CUDA: BackendKind.RUST_CUDA_OUTPUT,
}


def previewer(project: Project, crate: Crate) -> BackendKind:
    return BackendKind.CUDA_CPP if crate.spec.root in project.cuda else BackendKind.EMBEDDED


def builder(analysis: Analysis) -> BackendKind | None:
    """The back end for a project's own build, whatever the settings say."""
    toolchains = {kernel.toolchain for kernel in analysis.kernels}
    return next((kind for toolchain, kind in _OWN_BUILDS.items() if toolchain in toolchains), None)


def wanted_builder(project: Project, analysis: Analysis) -> BackendKind | None:
    return None if project.settings.compile.compiler == "embedded" else builder(analysis)


def built_entries(built: Compilation | None, kernel: Kernel, will_do: Callable[[Entry], bool]) -> list[Entry]:
    """The entries of a project's own build that go before the preview's. With none, the preview's count."""
    entries: Sequence[Entry] = built.entries.get(kernel.key, ()) if built else ()
    return [entry for entry in entries if will_do(entry)]


def takes_instances(project: Project, kernel: Kernel) -> bool:
    """Whether the user can ask for an instance of it. The instances of a C++ template come from its compiler."""
    return kernel.is_generic and previewer(project, kernel.crate) is BackendKind.EMBEDDED


def depends_on_launches(project: Project, analysis: Analysis) -> bool:
    """Whether the launches have a say in what is compiled, so that compiling must wait until they are known."""
    return bool(project.cuda) or any(kernel.is_generic for kernel in analysis.kernels)


def crates_to_compile(project: Project, analysis: Analysis, only: Kernel | None = None) -> tuple[Crate, ...]:
    """Those with kernels or instances of them, or with a syntax error that may have swallowed a kernel.

    A C++ file is slow to compile, and a package may have hundreds. So one is compiled only once it is of use.
    """
    if only is not None and previewer(project, only.crate) is BackendKind.CUDA_CPP:
        return (only.crate,)
    program = analysis.program
    wanted = {crate for crate in program.crates if _may_have_swallowed_kernel(crate)}
    for kernel in analysis.kernels:
        is_rust = previewer(project, kernel.crate) is BackendKind.EMBEDDED
        if is_rust or (only is None and analysis.launches.get(kernel.key)):
            wanted.add(kernel.crate)
    if only is None:
        wanted_files = {path for path, unit in project.cuda.items() if unit.is_wanted}
        wanted |= {crate for crate in program.crates if crate.spec.root in wanted_files}
    wanted = {crate for crate in wanted if not project.origin(crate).is_only_for_launches}
    for launches in analysis.launches.values():
        wanted.update(program.items[launch.site.anchor].scope.crate for launch in launches if launch.instance)
    return tuple(crate for crate in program.crates if crate in wanted)


def _may_have_swallowed_kernel(crate: Crate) -> bool:
    return any(b"#[kernel" in crate.sources[span.path].data for span in crate.broken)
