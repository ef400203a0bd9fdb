"""From a kernel's LLVM module to its PTX."""

from dataclasses import dataclass, replace
from functools import partial

from oxide_analyzers.flow.trace import Contract
from oxide_analyzers.model.dialect import Meaning
from oxide_analyzers.ptx import listing
from oxide_lsp.compile.embedded import intrinsics, llvm, maths, unsupported
from oxide_lsp.compile.embedded.lines import Chain
from oxide_lsp.compile.embedded.lower import Lowered
from oxide_lsp.compile.embedded.planning import Planned
from oxide_lsp.compile.embedded.reuse import Failure
from oxide_lsp.compile.memo import Memo
from oxide_lsp.compile.result import Entry, Line
from oxide_lsp.errors import ToolError
from oxide_lsp.workers.process import InterruptionError
from oxide_lsp.workers.worker import Worker


@dataclass(frozen=True, slots=True)
class EmissionSettings:
    options: llvm.Options
    timeout: float
    rustc_release: str
    library_label: str
    is_rust_cuda: bool


class Emitter:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._emitted = Memo[llvm.Emitted | str](256, survives_cancel=True)

    async def close(self) -> None:
        await self._emitted.close()

    async def entry(self, planned: Planned, lowered: Lowered, settings: EmissionSettings) -> Entry | Failure:
        options = settings.options
        emitted = await self._emitted.get((lowered.text, options), partial(self._emit, lowered, settings))
        if isinstance(emitted, str):
            return Failure(emitted)
        if failure := _undefined_calls(planned, lowered, emitted, settings):
            return failure
        final = listing.with_directives(emitted.listing, _directives(_contract(planned, lowered)))
        text = final.text if options.purpose.has_debug_information else listing.readable(final.text)
        origin_of = {places: _origin(places, lowered, planned.wanted.line) for places in set(final.places)}
        origins = tuple(origin_of[places] for places in final.places)
        library = "the built-in cuda_std" if settings.is_rust_cuda else settings.library_label
        label = f"embedded preview: rustc {settings.rustc_release}, {emitted.llvm}, {library}"
        return Entry(lowered.signature, text, origins, label, options.arch)

    async def _emit(self, lowered: Lowered, settings: EmissionSettings) -> llvm.Emitted | str:
        try:
            arguments = (lowered.text, lowered.from_libdevice, settings.options)
            return await self._worker.call_with_retries(settings.timeout, llvm.emit, *arguments)
        except InterruptionError:
            raise
        except ToolError as error:
            return f"the preview cannot compile it: {error}"


def _origin(places: tuple[listing.FileLine, ...], lowered: Lowered, kernel_line: Line) -> Chain:
    """The user's lines behind an instruction, innermost first. The call of the kernel itself is ours."""
    chains = [lowered.chains[number] for _, number in places]
    callers = [line for chain in chains[1:] if chain != (kernel_line,) for line in chain]
    return (*chains[0], *callers) if chains else ()


def _undefined_calls(
    planned: Planned, lowered: Lowered, emitted: llvm.Emitted, settings: EmissionSettings
) -> Failure | None:
    """Without libdevice, its functions are left as external calls."""
    external = listing.external_functions(emitted.listing.text)
    undefined = [name for name in external if name not in intrinsics.DECLARATIONS]
    if not settings.options.libdevice:
        undefined = [name for name in undefined if not name.startswith(maths.PREFIX)]
    if not undefined:
        return None
    failure = unsupported.failure(planned.wanted.kernel, undefined, lowered.missing)
    if failure.remark and settings.is_rust_cuda:  # that has a heap, so it is no error there
        return Failure(f"{failure.reason}, which the preview lacks; build the project, and that PTX is shown")
    return failure


def _contract(planned: Planned, lowered: Lowered) -> Contract:
    """With the values that rustc worked out for `#[launch_bounds]`."""
    kernel = planned.unit.kernel
    if kernel is None or Meaning.BOUNDS not in kernel.attributes or len(lowered.bounds) != 2:
        return planned.contract
    return replace(planned.contract, max_threads=lowered.bounds[0], min_blocks=lowered.bounds[1])


def _directives(contract: Contract) -> list[str]:
    directives = []
    if contract.block:
        directives.append(f".reqntid {', '.join(map(str, contract.block))}")
    elif contract.max_threads:
        directives.append(f".maxntid {contract.max_threads}, 1, 1")
    if contract.min_blocks:
        directives.append(f".minnctapersm {contract.min_blocks}")
    if contract.cluster:
        directives += [".explicitcluster", f".reqnctapercluster {', '.join(map(str, contract.cluster))}"]
    return directives
