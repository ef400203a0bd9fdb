"""Prove the kernels of a PTX file, or of a CUDA C++ file that no build script lists. They have no launches to go by."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from oxide_analyzers.diagnostics import Dim3
from oxide_analyzers.prover.preconditions import StatedPrecondition
from oxide_analyzers.prover.problem import KernelInterface, LaunchSet, SafetyProperty
from oxide_analyzers.prover.verdicts import ModelAssumption
from oxide_analyzers.ptx import architecture, listing
from oxide_analyzers.ptx.listing import FileLine, PtxListing
from oxide_analyzers.ptx.syntax import PtxFunction
from oxide_analyzers.syntax.parse import RefusedError, check_size
from oxide_lsp.compile.cuda_cpp import compilers, symbols
from oxide_lsp.compile.result import Entry, Line, Signature
from oxide_lsp.errors import ToolError
from oxide_lsp.launch import packing
from oxide_lsp.launch.plan import LaunchOptions
from oxide_lsp.proving import guessing, launch_sets, proofs, special_registers
from oxide_lsp.proving.judging import LaunchSetJudge
from oxide_lsp.proving.proofs import Proof
from oxide_lsp.proving.worker import ProverWorker
from oxide_lsp.workers.worker import Worker
from oxide_lsp.workspace import cuda_headers
from oxide_lsp.workspace.files import Files
from oxide_lsp.workspace.questions import CudaQuestion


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
    """For any grid and any block along the axes that the entry reads, unless they are chosen or it requires one."""
    name = entry.signature.entry
    module = packing.module_of(entry.ptx)
    own_code = listing.only(PtxListing(entry.ptx, ((),) * len(entry.origins)), module, name).text
    registers = special_registers.read_by(own_code)
    meant_grid = special_registers.any_grid(registers)
    meant_block = special_registers.usual_block(registers)
    grid = choices.grid or special_registers.open_along_used_axes(meant_grid)
    block = choices.block or _required_block(module.functions[name])
    launches = LaunchSet(grid, block or special_registers.open_along_used_axes(meant_block), choices.shared_bytes)

    known = launch_sets.without_launch(KernelInterface(name, has_pure_externals=trusts_externals), launches, assumed)
    if trusts_externals:
        known = replace(known, premises=(*known.premises, ModelAssumption.PURE_EXTERNALS))
    shape = guessing.shape_guesses(known, meant_grid, meant_block)
    judge = LaunchSetJudge(prover, seconds, entry.ptx, known, shape, default_sizes=None)
    return Proof(entry, proofs.resting_on_barriers(await judge.verdicts(list(SafetyProperty))), is_block_known=True)


def _required_block(function: PtxFunction) -> Dim3 | None:
    required = function.directives.get("reqntid")
    if not required:
        return None
    x, y, z = (*required, 1, 1)[:3]
    return x, y, z
