"""`oxide-lsp prove`."""

import argparse
import asyncio
import json
import sys
from pathlib import Path

from oxide_analyzers.model.kernels import Kernel
from oxide_analyzers.prover.precondition_parser import parse_precondition
from oxide_analyzers.prover.preconditions import PreconditionError, StatedPrecondition
from oxide_analyzers.prover.verdicts import NotCompiled, VerdictStatus
from oxide_lsp.cli import loading
from oxide_lsp.cli.status import CLEAN, FAILED, FOUND
from oxide_lsp.compile.result import Entry, Signature
from oxide_lsp.engine import proving, standalone_proofs
from oxide_lsp.engine.preparing import build_for_checks
from oxide_lsp.engine.service import Service
from oxide_lsp.errors import ToolError
from oxide_lsp.features import batch
from oxide_lsp.launch.plan import LaunchOptions
from oxide_lsp.proving.proofs import Proof, undecided_proof
from oxide_lsp.render import proofs
from oxide_lsp.workspace.settings import Settings

NamedProofs = list[tuple[str, Proof]]


def prove(options: argparse.Namespace) -> int:
    proved = asyncio.run(_prove(options))
    if options.format == "json":
        print(json.dumps({"kernels": [{**proofs.as_json(proof), "name": name} for name, proof in proved]}))
    else:
        for name, proof in proved:
            print(f"{name}: {proof.status}", *proofs.summary(proof), f"compiler: {proof.entry.compiler}", sep="\n  ")
    statuses = {proof.status for _, proof in proved}
    if VerdictStatus.VIOLATED in statuses:
        return FOUND
    return FAILED if VerdictStatus.UNKNOWN in statuses else CLEAN


async def _prove(options: argparse.Namespace) -> NamedProofs:
    choices = LaunchOptions(options.grid, options.block, options.shared)
    async with Service() as service:
        entries = await _standalone_entries(service, options)
        if entries is None:
            return await _in_project(service, options, choices)
        return await _standalone(service, entries, options, choices)


async def _standalone_entries(service: Service, options: argparse.Namespace) -> list[Entry] | None:
    """None for a file whose kernels are proved with the launches of its project."""
    if options.file.suffix == ".ptx":
        return standalone_proofs.entries_of_ptx_file(batch.absolute(options.file))
    if options.file.suffix != ".cu":
        return None
    snapshot, path = await loading.read(service, options.file, options)
    unit = snapshot.project.cuda[path]
    if unit.is_listed and not (options.include or options.define or options.pure_externals):
        return None
    return await standalone_proofs.entries_of_cuda_file(unit.question, list(map(Path, options.include)), options.define)


async def _in_project(service: Service, options: argparse.Namespace, choices: LaunchOptions) -> NamedProofs:
    snapshot, path = await loading.load(service, options.file, options)
    snapshot = await loading.previewed(service, snapshot, path, options.kernel, None)
    compilation = snapshot.compilation
    assert compilation is not None
    if loading.show_errors(snapshot) and not compilation.entries:
        sys.exit(FOUND)
    if compilation.trouble:
        raise ToolError(compilation.trouble)
    kernels = snapshot.kernels_in(path) or snapshot.analysis.kernels
    if options.kernel or not kernels:
        kernels = [snapshot.kernel(path, options.kernel)]
    assumed = _assumed(options)
    await build_for_checks(service.tools, snapshot, kernels)
    proved = []
    for kernel in kernels:
        if kernel.key in compilation.entries:
            proved += await proving.prove(service.tools, snapshot, kernel, options.kernel, choices, assumed)
        else:
            proved.append(_without_ptx(kernel, compilation.failures[kernel.key]))
    return [(proof.entry.signature.entry, proof) for proof in proved]


def _without_ptx(kernel: Kernel, reason: str) -> Proof:
    return undecided_proof(Entry(Signature(kernel.name, ()), "", (), "none", ""), NotCompiled(reason))


def _assumed(options: argparse.Namespace) -> list[StatedPrecondition]:
    try:
        return [parse_precondition(text) for text in options.assume]
    except PreconditionError as error:
        raise ToolError(str(error)) from None


async def _standalone(
    service: Service, entries: list[Entry], options: argparse.Namespace, choices: LaunchOptions
) -> NamedProofs:
    if not entries:
        raise ToolError(f"{options.file} has no kernel")
    chosen = [entry for entry in entries if options.kernel is None or standalone_proofs.is_named(entry, options.kernel)]
    if not chosen:
        names = ", ".join(map(standalone_proofs.plain_name, entries))
        raise ToolError(f"there is no kernel `{options.kernel}`; there is: {names}")
    seconds = options.prove_timeout or Settings().prove.timeout
    prover = service.tools.prover
    assumed = _assumed(options)
    proved = []
    for entry in chosen:
        proof = await standalone_proofs.prove(prover, entry, choices, assumed, seconds, options.pure_externals)
        proved.append((standalone_proofs.plain_name(entry), proof))
    return proved
