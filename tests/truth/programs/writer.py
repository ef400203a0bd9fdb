"""Put the parts of a program together."""

import random

from tests.truth.programs import host_values, layouts, stages
from tests.truth.programs.draft import Draft, Program

_SHARE_WITH_A_MISTAKE = 0.66
"""Some mistakes are out of every launch's reach, which leaves about half of the programs clean."""
_SHARE_OF_GATED_STAGES = 0.35
_GLOBAL_INDICES = (
    "thread::blockIdx_x() as usize * width + t",
    "(thread::blockIdx_x() * thread::blockDim_x() + thread::threadIdx_x()) as usize",
)
_INDEX_IN_ONE_DIMENSION = "thread::index_1d().get()"
_DEVICE = """
#![allow(unused, static_mut_refs)]

use cuda_core::{{CudaContext, CudaStream, DeviceBuffer, LaunchConfig}};
use cuda_device::atomic::*;
use cuda_device::*;

{items}

#[cuda_module]
mod kernels {{
use super::*;

#[kernel]
pub fn {name}({parameters}) {{
let (t, width) = (thread::threadIdx_x() as usize, thread::blockDim_x() as usize);
let (i, n) = ({index}, n as usize);
let mut v = (i as u32).wrapping_add(thread::blockIdx_y() * 1024 + 1);
{body}
}}
}}
"""
_MIX = "fn mix(a: u32, b: u32) -> u32 { a.wrapping_mul(5).wrapping_add(b) }"
_RESULT = "Result<(), Box<dyn std::error::Error>>"


def program_of(seed):
    draft = Draft(random.Random(seed))
    name = f"seed{seed}"
    chosen_stages = list(dict.fromkeys(draft.rng.sample(stages.STAGES, draft.pick(0, 0, 1, 1, 1, 2))))
    layout = draft.pick(*layouts.LAYOUTS)
    culprit = None
    if draft.rng.random() < _SHARE_WITH_A_MISTAKE:
        culprit = draft.pick(layout, *chosen_stages, *chosen_stages)

    _choose_block(draft)
    draft.scalar("n")
    draft.is_culprit = layout is culprit
    layout(draft)
    stores, draft.kernel = draft.kernel, []
    for stage in chosen_stages:
        draft.is_culprit = stage is culprit
        if draft.rng.random() < _SHARE_OF_GATED_STAGES:
            stages.write_gated(draft, stage)
        else:
            stage(draft)
    draft.kernel += stores
    device = _device(draft, name)
    host = _host(draft, name)
    return Program(name, device, host, tuple(draft.parameters), tuple(draft.inputs), draft.has_all_inputs, draft.plant)


def _choose_block(draft):
    match draft.pick("some", "some", "some", "one", "one", "usual", "doubling"):
        case "some":
            host_values.one_of(draft, "block", [32, 64, 128])
        case "one":
            host_values.one_of(draft, "block", [draft.pick(32, 64, 128)])
        case "usual":
            host_values.one_of(draft, "block", [256])
        case "doubling":
            host_values.doubling(draft, "block", 32, draft.pick(64, 128))


def _device(draft, name):
    indices = _GLOBAL_INDICES if draft.grid_rows != "1" else (*_GLOBAL_INDICES, _INDEX_IN_ONE_DIMENSION)
    text = _DEVICE.format(
        items="\n\n".join([_MIX, *draft.device_items]),
        name=name,
        parameters=", ".join(parameter.declaration for parameter in draft.parameters),
        index=draft.pick(*indices),
        body="\n".join(line for line in draft.kernel if line.strip()),
    )
    return _indented(text)


def _host(draft, name):
    arguments = ", ".join(parameter.argument for parameter in draft.parameters)
    launch = f"unsafe {{ module.{name}(&stream, config, {arguments}) }}?;"
    if draft.pick(True, False, False, False):
        draft.host_items.append(_launching_function(draft, name))
        launch = f"launch(&module, &stream, config, {arguments})?;"
    open_blocks = sum(line.endswith("{") for line in draft.host)
    lines = [
        *draft.host_items,
        f"fn main() -> {_RESULT} {{",
        "let context = CudaContext::new(0)?;",
        "let stream = context.default_stream();",
        "let module = kernels::load(&context)?;",
        *draft.host,
        *_config(draft),
        launch,
        *draft.after_launch,
        *["}"] * open_blocks,
        "Ok(())",
        "}",
    ]
    return _indented("\n".join(lines))


def _config(draft):
    is_usual_grid = draft.grid == layouts.ROUNDED_UP and draft.grid_rows == "1"
    if is_usual_grid and draft.values["block"] == [256] and draft.shared_bytes == "0":
        return ["let config = LaunchConfig::for_num_elems(n);"]
    grid = f"{draft.grid}, {draft.grid_rows}, 1"
    shared = draft.shared_bytes
    if draft.pick(True, False, False, False, False):
        changes = [f"config.grid_dim = ({grid});", "config.block_dim.0 = block;"]
        return ["let mut config = LaunchConfig::for_num_elems(1);", *changes, f"config.shared_mem_bytes = {shared};"]
    fields = f"grid_dim: ({grid}), block_dim: (block, 1, 1), shared_mem_bytes: {shared}"
    return [f"let config = LaunchConfig {{ {fields} }};"]


def _launching_function(draft, name):
    parameters = ["module: &kernels::LoadedModule", "stream: &CudaStream", "config: LaunchConfig"]
    parameters += [f"{parameter.name}: {parameter.host_type}" for parameter in draft.parameters]
    arguments = ", ".join(parameter.name for parameter in draft.parameters)
    lines = [
        f"fn launch({', '.join(parameters)}) -> {_RESULT} {{",
        f"unsafe {{ module.{name}(stream, config, {arguments}) }}?;",
        "Ok(())",
        "}",
    ]
    return "\n".join(lines)


def _indented(text):
    lines = []
    depth = 0
    for line in map(str.strip, text.strip().splitlines()):
        if line.startswith("}"):
            depth -= 1
        lines.append("    " * depth + line if line else "")
        if line.endswith("{"):
            depth += 1
    return "\n".join(lines) + "\n"
