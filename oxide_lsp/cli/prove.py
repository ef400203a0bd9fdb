"""`oxide-lsp prove`."""

import argparse
import asyncio
import json
import sys

from oxide_analyzers.prover.task import PROPERTIES, Status, Verdict
from oxide_lsp.cli import loading
from oxide_lsp.cli.status import CLEAN, FAILED, FOUND
from oxide_lsp.compile.result import Entry, Signature
from oxide_lsp.engine import batch, foreign, proofs, proving
from oxide_lsp.engine.proofs import Proof
from oxide_lsp.engine.service import Service
from oxide_lsp.errors import ToolError
from oxide_lsp.launch.plan import LaunchOptions
from oxide_lsp.workspace.loading import load_project
from oxide_lsp.workspace.settings import Settings


async def _of_project(service: Service, options: argparse.Namespace, choices: LaunchOptions) -> list[tuple[str, Proof]]:
    snapshot, path = await loading.load(service, options.file, options)
    snapshot = await loading.previewed(service, snapshot, path, options.kernel, None)
    assert snapshot.compilation is not None
    if loading.show_errors(snapshot) and not snapshot.compilation.entries:
        sys.exit(FOUND)
    if snapshot.compilation.trouble:
        raise ToolError(snapshot.compilation.trouble)
    kernels, found = snapshot.kernels_in(path) or snapshot.analysis.kernels, []
    for kernel in kernels if kernels and not options.kernel else [snapshot.kernel(path, options.kernel)]:
        if kernel.key in snapshot.compilation.entries:
            own = await proving.prove(service.tools, snapshot, kernel, options.kernel, choices, options.assume)
        else:
            unknown = Verdict(Status.UNKNOWN, f"it has no PTX: {snapshot.compilation.failures[kernel.key]}")
            own = [
                Proof(Entry(Signature(kernel.name, ()), "", (), "none", ""), dict.fromkeys(PROPERTIES, unknown), False)
            ]
        found += [(proof.entry.signature.entry, proof) for proof in own]
    return found


async def _of_other(service: Service, options: argparse.Namespace, choices: LaunchOptions) -> list[tuple[str, Proof]]:
    flags = [*(f"-I{folder}" for folder in options.include), *(f"-D{name}" for name in options.define)]
    every = await foreign.entries(batch.absolute(options.file), flags, Settings())
    chosen = [entry for entry in every if options.kernel in (None, entry.signature.entry, foreign.plain_name(entry))]
    if not chosen:
        names = ", ".join(map(foreign.plain_name, every))
        raise ToolError(
            f"there is no kernel `{options.kernel}`; there is: {names}" if every else f"{options.file} has no kernel"
        )
    seconds = options.prove_timeout or Settings().prove.timeout
    return [
        (
            foreign.plain_name(one),
            await foreign.prove(service.tools.prover, one, choices, options.assume, seconds, options.pure_externals),
        )
        for one in chosen
    ]


def _is_loose(options: argparse.Namespace) -> bool:
    if options.file.suffix != ".cu":
        return bool(options.file.suffix == ".ptx")
    return bool(
        options.include or options.define or options.pure_externals or not load_project(batch.absolute(options.file))
    )


def prove(options: argparse.Namespace) -> int:
    async def work() -> list[tuple[str, Proof]]:
        async with Service() as service:
            of_file = _of_other if _is_loose(options) else _of_project
            return await of_file(service, options, LaunchOptions(options.grid, options.block, options.shared))

    found = asyncio.run(work())
    if options.format == "json":
        print(json.dumps({"kernels": [{**proofs.as_json(proof), "name": name} for name, proof in found]}))
    for name, proof in found if options.format == "text" else ():
        print(f"{name}: {proof.status}", *proofs.summary(proof), f"compiler: {proof.entry.compiler}", sep="\n  ")
    statuses = {proof.status for _, proof in found}
    return FOUND if Status.VIOLATED in statuses else FAILED if Status.UNKNOWN in statuses else CLEAN
