"""Prove the kernels of a PTX or CUDA C++ file, which has no launches to go by."""

import re
from collections.abc import Sequence
from pathlib import Path

from oxide_analyzers.diagnostics import Dim3
from oxide_analyzers.prover.task import PROPERTIES, Setting
from oxide_analyzers.ptx import architecture, listing
from oxide_analyzers.ptx.syntax import PtxFunction
from oxide_analyzers.syntax.parse import RefusedError, check_size
from oxide_analyzers.text import Source
from oxide_lsp.compile import cuda
from oxide_lsp.compile.result import Entry, Signature
from oxide_lsp.engine import proofs
from oxide_lsp.engine.proofs import Proof
from oxide_lsp.errors import ToolError
from oxide_lsp.launch import packing
from oxide_lsp.launch.plan import LaunchOptions
from oxide_lsp.run.prover import Prover
from oxide_lsp.workers.worker import Worker
from oxide_lsp.workspace.settings import Settings

_TRUSTED = "functions whose code is not here use no memory and no barrier"
_USUAL_BLOCKS = {0: (1, 1, 1), 1: (256, 1, 1), 2: (16, 16, 1), 3: (8, 8, 4)}


async def entries(file: Path, options: Sequence[str], settings: Settings) -> list[Entry]:
    try:
        check_size(file.stat().st_size)
        text = file.read_text(encoding="utf-8-sig")
        if file.suffix != ".cu":
            return of_ptx(text, file.name, file.as_posix())
        # Unoptimised, since an optimiser deletes many a racing write.
        job = cuda.Job(
            Source(file.as_posix(), text.encode()), settings.compile.arch or architecture.DEFAULT, ("-G", *options)
        )
        worker = Worker("NVRTC", kill_on_cancel=True)
        try:
            return of_ptx(await cuda.to_ptx(job, worker, settings.compile.timeout), cuda.compiler())
        finally:
            await worker.stop()
    except (OSError, UnicodeDecodeError, RefusedError) as error:
        raise ToolError(f"{file} cannot be read: {error}") from None


def of_ptx(ptx: str, compiler: str, path: str | None = None) -> list[Entry]:
    """PTX with no line tables is its own source, at `path`."""
    files, whole = listing.files(ptx), listing.without_line_tables(ptx)
    origins = tuple(tuple((files[file], line - 1) for file, line in places if file in files) for places in whole.places)
    text = whole.text
    if path and not any(origins):
        text, origins = ptx, tuple(((path, line),) for line in range(ptx.count("\n") + 1))
    module = packing.module_of(text)
    return [
        Entry(Signature(f.name, ()), text, origins, compiler, module.target)
        for f in module.functions.values()
        if f.is_entry
    ]


def plain_name(entry: Entry) -> str:
    """`add` for C++'s `_Z3addPf`."""
    mangled = re.match(r"_Z(\d+)", name := entry.signature.entry)
    return name[mangled.end() :][: int(mangled[1])] if mangled else name


def _block(function: PtxFunction, ptx: str) -> Dim3:
    x, y, z = (*function.directives.get("reqntid", ()), 1, 1, 1)[:3]
    rank = max((at + 1 for at, axis in enumerate("xyz") if f"%tid.{axis}" in ptx), default=int("%laneid" in ptx))
    return (x, y, z) if "reqntid" in function.directives else _USUAL_BLOCKS[rank]


async def prove(
    prover: Prover, entry: Entry, choices: LaunchOptions, assumed: Sequence[str], seconds: float, trusts_externals: bool
) -> Proof:
    module, name = packing.module_of(entry.ptx), entry.signature.entry
    own = listing.only(listing.PtxListing(entry.ptx, ((),) * len(entry.origins)), module, name).text
    x, y, z = (None if f"%ctaid.{axis}" in own else 1 for axis in "xyz")
    setting = Setting(
        choices.grid or (x, y, z),
        choices.block or _block(module.functions[name], own),
        choices.shared_bytes,
        tuple(assumed),
        trusts_externals,
    )
    verdicts = await prover.decide(entry.ptx, name, None, setting, PROPERTIES, seconds)
    return proofs.of(
        entry,
        proofs.assuming(
            verdicts, [proofs.geometry(setting), *(f"`{one}`" for one in assumed), *[_TRUSTED] * trusts_externals]
        ),
        is_launched=True,
    )
