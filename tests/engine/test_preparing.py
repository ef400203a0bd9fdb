"""From Rust source to a prepared launch, through the real compiler."""

import re
from dataclasses import replace

import pytest

from oxide_lsp.engine.tools import Tools
from oxide_lsp.errors import ToolError
from oxide_lsp.executors.protocol import LaunchRequirements
from oxide_lsp.launch import packing
from oxide_lsp.launch.assumptions import AssumedInstance
from tests.conftest import EXAMPLES
from tests.gpu import cases
from tests.gpu.cases import API, ARGUMENTS, Case, given


@pytest.fixture
async def tools():
    async with Tools() as tools:
        yield tools


@pytest.fixture
def prepare(tools):
    return lambda file, kernel, options, debug=False: cases.prepare(tools, Case(file, kernel, None, options, debug))


async def test_defaults_come_from_the_launch_or_the_body(prepare, tmp_path):
    launch = await prepare(EXAMPLES / "stencil.rs", "stencil", given())
    description = launch.description
    assert (description.grid, description.block, description.row_widths["blurred"]) == ((7, 4, 1), (16, 16, 1), 100)
    assert (launch.values["height"], launch.values["image"].size) == (60, 6000)

    text = (EXAMPLES / "matmul.rs").read_text().partition("const SIDE")[0]
    (tmp_path / "alone.rs").write_text(text.replace("TILE: usize = 16", "TILE: usize = 8"))
    for options, side in [(given(), 64), (given(n="20"), 20), (given(left="ones:40x40"), 40), (given((3, 3)), 24)]:
        launch = await prepare(tmp_path / "alone.rs", "matmul", options)
        blocks = -(-side // 8)
        assert (launch.description.grid, launch.description.block) == ((blocks, blocks, 1), (8, 8, 1))
        assert (launch.values["n"], launch.values["product"].size) == (side, side * side)


async def test_what_cannot_be_launched_is_refused_with_the_cure(prepare):
    for file, kernel, options, words in [
        (EXAMPLES / "matmul.rs", "matmul", given(n="-1"), "does not fit uint32); give a `u32`"),
        (EXAMPLES / "matmul.rs", "matmul", given(size="1"), "it has: n, left, right, product"),
        (EXAMPLES / "scale.rs", "scale", given(block=(64,)), "requires a block of 128, not 64"),
        (EXAMPLES / "vector_add.rs", "vector_add", given(block=(64, 32)), "at most 1024 threads"),
        (EXAMPLES / "vector_add.rs", "vector_add", given((1, 70000)), "a grid is from 1 to"),
        (API, "warps", given(block=(128,)), "allow 64 threads"),
        (API, "doubled_u8", given(), "there is no instance `doubled_u8`; there is: doubled_"),
        (ARGUMENTS, "by_value", given(table="[1,2]"), "it has 4 elements"),
        (ARGUMENTS, "by_value", given(**{"settings.mode": "Divide"}), "give one of: Add, Multiply"),
        (ARGUMENTS, "by_value", given(settings='{"limit": "None", "limit.Some.0": 1}'), "in another variant"),
        (ARGUMENTS, "particles", given(before="[[1,2]]"), "4 fields: alive, mass, place[0], place[1]"),
    ]:
        with pytest.raises(ToolError, match=re.escape(words)):
            await prepare(file, kernel, options)


async def test_the_rules_judge_the_launch(prepare):
    for name, options, expected in [
        ("scale", given(input="[1]", out="zeros:9"), [("error", "launch-contract")]),
        ("scale", given(input="ones:9", out="zeros:9"), []),
        ("matmul", given(block=(32, 32)), [("error", "launch-block-size")]),
        ("matmul", given(block=(16, 16)), []),
        ("vector_add", given((1,), sum="zeros:999"), [("warning", "launch-coverage")]),
        ("vector_add", given(sum="zeros:999"), []),
    ]:
        diagnostics = (await prepare(EXAMPLES / f"{name}.rs", name, options)).description.diagnostics
        assert [(diagnostic.severity, diagnostic.code) for diagnostic in diagnostics][:1] == expected


async def test_the_settings_change_a_rules_severity(prepare, tmp_path):
    (tmp_path / "add.rs").write_text((EXAMPLES / "vector_add.rs").read_text())
    for level, expected in (("error", ["error"]), ("off", [])):
        (tmp_path / "oxide-lsp.toml").write_text(f'rules.launch-coverage = "{level}"')
        launch = await prepare(tmp_path / "add.rs", "vector_add", given((1,), sum="zeros:999"))
        assert [diagnostic.severity for diagnostic in launch.description.diagnostics] == expected


async def test_a_generic_kernel_runs_as_its_first_instance(prepare):
    description = (await prepare(API, "doubled", given())).description
    assumption = description.assumptions[0]
    assert isinstance(assumption, AssumedInstance) and len(assumption.instances) > 1
    assert description.entry_name == assumption.chosen == assumption.instances[0]


async def test_a_kernel_is_compiled_again_for_a_gpu_that_cannot_run_its_ptx(tools):
    preparer = cases.actions(tools, cases.CASES["scale"]).preparer
    for capability, arch, expected in [(90, "sm_80", "sm_80"), (86, "sm_90", "sm_86"), (90, "sm_100a", "sm_90a")]:
        launch = await preparer.prepare(given(), LaunchRequirements(compute_capability=capability), arch=arch)
        assert packing.module_of(launch.ptx).target == expected


async def test_a_kernel_from_a_macro_cannot_be_debugged(prepare, tmp_path):
    source = "use cuda_device::*; macro_rules! make { ($name:ident) => { #[kernel] pub fn $name() {} } } make!(k);"
    (tmp_path / "made.rs").write_text(source)
    with pytest.raises(ToolError, match="is made by a macro"):
        await prepare(tmp_path / "made.rs", "k", given(), debug=True)


async def test_a_struct_is_passed_whole_or_by_fields_as_the_ptx_says(prepare):
    launch = await prepare(ARGUMENTS, "particles", given(view='{"step": 9, "data": [1,2,3]}'))
    whole = packing.pack(launch)[2]
    flat = re.sub(r"\.param \.align 8 \.b8 (\w+)\[24\]", r".param .b8 \1[16], .param .u32 step", launch.ptx)
    data, step = packing.pack(replace(launch, ptx=flat))[2:4]
    assert (data.data + step.data, data.pointers[0][0]) == (whole.data[:20], whole.pointers[0][0])
    assert (step.data, data.data[8]) == (b"\x09\0\0\0", 3)
    with pytest.raises(ToolError, match="no known layout"):
        packing.pack(replace(launch, ptx=launch.ptx.replace("[24]", "[32]")))
