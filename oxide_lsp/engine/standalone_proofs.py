"""Prove the kernels of a PTX file, or of a CUDA C++ file that no build script lists. They have no launches to go by."""

import asyncio
import re
from collections.abc import Sequence, Set
from dataclasses import replace
from pathlib import Path

from oxide_analyzers.diagnostics import Dim3
from oxide_analyzers.prover.preconditions import StatedPrecondition
from oxide_analyzers.prover.problem import KernelInterface, LaunchSet
from oxide_analyzers.prover.verdicts import Assumption, HasExtents, MeetsPrecondition, ModelAssumption
from oxide_analyzers.ptx import architecture, listing
from oxide_analyzers.ptx.listing import FileLine, PtxListing
from oxide_analyzers.ptx.operands import SpecialRegister
from oxide_analyzers.ptx.syntax import PtxFunction
from oxide_analyzers.syntax.parse import RefusedError, check_size
from oxide_lsp.compile.cuda_cpp import compilers, symbols
from oxide_lsp.compile.result import Entry, Line, Signature
from oxide_lsp.errors import ToolError
from oxide_lsp.launch import packing
from oxide_lsp.launch.plan import LaunchOptions
from oxide_lsp.proving import proofs, special_registers
from oxide_lsp.proving.proofs import Proof
from oxide_lsp.proving.worker import ProofRequest, ProverWorker
from oxide_lsp.workers.worker import Worker
from oxide_lsp.workspace import cuda_headers
from oxide_lsp.workspace.files import Files
from oxide_lsp.workspace.questions import CudaQuestion

_BLOCKS_BY_RANK = {0: (1, 1, 1), 1: (256, 1, 1), 2: (16, 16, 1), 3: (8, 8, 4)}


def entries_of_ptx_file(file: Path) -> list[Entry]:
    try:
        check_size(file.stat().st_size)
        ptx = file.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError, RefusedError) as error:
        raise ToolError(f"{file} cannot be read: {error}") from None
    return entries_of_ptx(ptx, file.name, file.as_posix())


async def entries_of_cuda_file(question: CudaQuestion, folders: Sequence[Path], macros: Sequence[str]) -> list[Entry]:
    """Unoptimised, since an optimiser deletes many a racing write. The folders and macros go before the project's."""
    includes = [f"-I{folder.absolute()}" for folder in folders]
    definitions = [f"-D{macro}" for macro in macros]
    build = replace(question.build, flags=(*includes, *question.build.flags, *definitions))
    headers = await asyncio.to_thread(cuda_headers.headers_of, question.source, build, Files())
    job = compilers.job_of(replace(question, build=build, headers=headers), question.arch or architecture.DEFAULT, "-G")
    worker = Worker("NVRTC", kill_on_cancel=True)
    try:
        ptx = await compilers.to_ptx(job, worker, question.timeout)
    finally:
        await worker.stop()
    return entries_of_ptx(ptx, compilers.compiler())


def entries_of_ptx(ptx: str, compiler: str, path: str | None = None) -> list[Entry]:
    """PTX with no line tables is its own source, at `path`."""
    paths = listing.files(ptx)

    def source_lines(places: Sequence[FileLine]) -> tuple[Line, ...]:
        return tuple((paths[file], line - 1) for file, line in places if file in paths)

    stripped = listing.without_line_tables(ptx)
    text = stripped.text
    origins = tuple(map(source_lines, stripped.places))
    if path and not any(origins):
        text = ptx
        origins = tuple(((path, line),) for line in range(ptx.count("\n") + 1))
    module = packing.module_of(text)
    names = [function.name for function in module.functions.values() if function.is_entry]
    return [Entry(Signature(name, ()), text, origins, compiler, module.target) for name in names]


def plain_name(entry: Entry) -> str:
    """`add` for C++'s `_Z3addPf`. One in a namespace keeps its symbol."""
    symbol = entry.signature.entry
    length = re.match(r"_Z(\d+)", symbol)
    return symbol[length.end() :][: int(length[1])] if length else symbol


def is_named(entry: Entry, name: str) -> bool:
    symbol = entry.signature.entry
    return name in (symbol, plain_name(entry)) or symbols.is_named(name, symbols.full_name(symbol))


async def prove(
    prover: ProverWorker,
    entry: Entry,
    choices: LaunchOptions,
    assumed: Sequence[StatedPrecondition],
    seconds: float,
    trusts_externals: bool,
) -> Proof:
    """For any grid, and for the block that the entry's code suggests, unless they are chosen."""
    name = entry.signature.entry
    module = packing.module_of(entry.ptx)
    own_code = listing.only(PtxListing(entry.ptx, ((),) * len(entry.origins)), module, name).text
    registers = special_registers.read_by(own_code)
    grid = choices.grid or special_registers.any_grid(registers)
    block = choices.block or _likely_block(module.functions[name], registers)
    launches = LaunchSet(grid, block, choices.shared_bytes, tuple(stated.condition for stated in assumed))
    interface = KernelInterface(name, has_pure_externals=trusts_externals)
    verdicts = await prover.decide(ProofRequest(entry.ptx, interface, launches, seconds))
    assumptions: list[Assumption] = [HasExtents(grid, block), *(MeetsPrecondition(stated.text) for stated in assumed)]
    if trusts_externals:
        assumptions.append(ModelAssumption.PURE_EXTERNALS)
    return proofs.proof_of(entry, proofs.assuming(verdicts, assumptions), is_block_known=True)


def _likely_block(function: PtxFunction, registers: Set[SpecialRegister]) -> Dim3:
    """The one that it requires, or else a usual one for the axes that it reads."""
    if required := function.directives.get("reqntid"):
        x, y, z = (*required, 1, 1)[:3]
        return x, y, z
    ranks = [axis + 1 for axis in special_registers.thread_axes(registers)]
    return _BLOCKS_BY_RANK[max(ranks, default=1 if SpecialRegister("%laneid") in registers else 0)]
