"""A launch as the cost model takes it: plain data, without the contents of long buffers."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from oxide_analyzers.cost import sampling
from oxide_analyzers.cost.buffers import LazyBuffer
from oxide_analyzers.cost.counters import KernelResources, Workload
from oxide_analyzers.cost.errors import CannotEstimateError
from oxide_analyzers.cost.gpus import Gpu
from oxide_analyzers.emulator import TensorMapArgument
from oxide_analyzers.ptx.datatypes import Array
from oxide_analyzers.ptx.modifiers import StateSpace
from oxide_analyzers.rules.wording import file_and_line
from oxide_lsp.compile.result import Part, Resources
from oxide_lsp.errors import ToolError
from oxide_lsp.launch import arguments, arrays, constants, packing
from oxide_lsp.launch.prepared import PreparedLaunch

_USUAL_REGISTERS = 32


@dataclass(frozen=True, slots=True)
class CostRequest:
    launch: PreparedLaunch
    """It has no value for the buffers that were left unfilled."""
    resources: KernelResources


def request_for(launch: PreparedLaunch, resources: Resources | None) -> CostRequest:
    """Without ptxas's `resources`, the kernel is taken to need few registers and to spill none."""
    filled = {name: value for name, value in launch.values.items() if not arrays.is_unfilled(value)}
    dynamic_bytes = launch.description.shared_bytes
    if resources is None:
        variables = packing.module_of(launch.ptx).all_variables
        static_bytes = sum(variable.size for variable in variables if variable.space is StateSpace.SHARED)
        needs = KernelResources(_USUAL_REGISTERS, static_bytes + dynamic_bytes)
    else:
        spill_bytes = resources.spill_load_bytes + resources.spill_store_bytes
        needs = KernelResources(resources.registers, resources.shared_bytes + dynamic_bytes, spill_bytes)
    return CostRequest(replace(launch, values=filled), needs)


def with_unfilled_buffers(request: CostRequest) -> PreparedLaunch:
    launch = request.launch
    texts = launch.description.arguments
    left_out = [part for part in launch.description.buffers if part.name not in launch.values]
    unfilled = {part.name: arguments.parse_unfilled(part, texts[part.name], Path()) for part in left_out}
    return replace(launch, values=launch.values | unfilled)


def workload_of(request: CostRequest, gpu: Gpu) -> Workload:
    """Samples the launch in this process."""
    launch = with_unfilled_buffers(request)
    description = launch.description
    tensor_maps = [each for each in packing.with_tensor_maps(launch) if isinstance(each, TensorMapArgument)]
    sampled = sampling.SampledLaunch(
        module=packing.module_of(launch.ptx),
        entry=description.entry_name,
        grid=description.grid,
        block=description.block,
        parameters=packing.pack(launch),
        buffers=[_lazy_buffer(launch, part) for part in description.buffers],
        resources=request.resources,
        dynamic_shared_bytes=description.shared_bytes,
        shared_lengths=description.shared_lengths,
        static_writes=constants.writes(launch),
        box_bytes={each.buffer.name: each.tensor_map.box_bytes for each in tensor_maps},
    )
    try:
        return sampling.workload_of(sampled, gpu)
    except CannotEstimateError as error:
        reason = str(error)
        if error.line is not None and (line := description.source_of(error.line)):
            reason += f", at {file_and_line(*line)}"
        raise ToolError(f"this launch has no estimate: {reason}. `oxide-lsp profile` measures it on a GPU") from None


def _lazy_buffer(launch: PreparedLaunch, part: Part) -> LazyBuffer:
    value = launch.values[part.name]
    elements = partial(_elements_of, value.reshape(-1))
    if arrays.is_unfilled(value):
        elements = partial(arguments.window, part.element, launch.description.arguments[part.name])
    return LazyBuffer(part.name, value.size, part.element.size, elements)


def _elements_of(buffer: Array, indices: range) -> Array:
    return buffer[indices.start : indices.stop]
