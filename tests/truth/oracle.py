"""The truth about a generated program: all its launches, emulated on a build that keeps every access.

The product uses that build and the emulator too, so a fault of theirs could hide a false proof. Each planted mistake
therefore says by itself which launches reach it, and a program on which the two disagree is in dispute.
"""

import asyncio
from dataclasses import replace

import numpy as np

from oxide_analyzers import emulator
from oxide_analyzers.emulator import findings
from oxide_lsp.compile.result import BuildPurpose
from oxide_lsp.engine.tools import Tools
from oxide_lsp.features import batch
from oxide_lsp.launch import packing
from tests.truth.labels import Fault, Truth

_ARCHITECTURE = "sm_80"
_ELEMENT_BYTES = 4
_SCALAR_BYTES = {"u8": 1, "u16": 2, "i16": 2, "u32": 4}
_FAULTS = {
    findings.DataRace: Fault.RACE,
    findings.OutOfBounds: Fault.BOUNDS,
    findings.InvalidAddress: Fault.BOUNDS,
    findings.MisalignedAccess: Fault.BOUNDS,
    findings.DivergentBarrier: Fault.BARRIER,
    findings.MissingLane: Fault.BARRIER,
}


class DisputeError(Exception):
    """The truth of a program is not known."""


def unoptimised_ptx(root):
    """Of each kernel of a crate, by its name."""

    async def compile_all():
        request = batch.snapshot_of(root).request(_ARCHITECTURE, is_arch_chosen=True)
        async with Tools() as tools:
            return await tools.compilers.preview(replace(request, purpose=BuildPurpose.CHECKS))

    compilation = asyncio.run(compile_all())
    assert not compilation.failures, (compilation.failures, compilation.diagnostics)
    return {entry.signature.entry: entry.ptx for (entry,) in compilation.entries.values()}


def truth_of(program, launches, ptx):
    if not launches:
        raise DisputeError("its host makes no launch")
    module = packing.module_of(ptx)
    all_faults = set()
    for launch in launches:
        faults = _faults_in(program, launch, module)
        plant = program.plant
        if plant is not None and plant.is_reached(launch):
            if plant.fault not in faults:
                raise DisputeError(f"the emulator misses the {plant.fault} of `{plant.mistake}` with {launch}")
        elif faults:
            raise DisputeError(f"the emulator finds {Truth(frozenset(faults))}, which was not planted, with {launch}")
        all_faults |= faults
    return Truth(frozenset(all_faults))


def _faults_in(program, launch, module):
    arguments = _arguments(program, launch)
    emulated = emulator.EmulatedLaunch(module, program.name, launch.grid, launch.block, arguments, launch.shared_bytes)
    try:
        result = emulator.run(emulated)
    except emulator.CannotEmulateError as error:
        raise DisputeError(str(error)) from None
    return {_FAULTS.get(type(finding), Fault.OTHER) for finding in result.findings if finding.is_error}


def _arguments(program, launch):
    """A proof is for all data. Buffers start with 0 for a counter, and go on with values that a store will change."""
    buffers = {}
    arguments = []
    for parameter, argument in zip(program.parameters, launch.arguments, strict=True):
        if argument.buffer is None:
            arguments.append(emulator.ParameterBytes(argument.number.to_bytes(_SCALAR_BYTES[parameter.type], "little")))
            continue
        data = np.arange(argument.number, dtype=np.uint32) * np.uint32(0x9E3779B1)
        buffer = emulator.GlobalBuffer(parameter.name, data.tobytes(), _ELEMENT_BYTES)
        arguments.append(buffers.setdefault(argument.buffer, buffer))
        if parameter.is_slice:
            arguments.append(emulator.ParameterBytes(argument.number.to_bytes(8, "little")))
    return arguments
