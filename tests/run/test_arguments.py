import json
import random
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from oxide_lsp.compile.embedded import layouts
from oxide_lsp.compile.result import Kind, Part
from oxide_lsp.engine.tools import Tools
from oxide_lsp.errors import ToolError
from oxide_lsp.executors import cpu
from oxide_lsp.executors.outcome import CPU, RunOutcome
from oxide_lsp.launch import packing, values
from oxide_lsp.render import plots, report
from tests.conftest import EXAMPLES
from tests.gpu.cases import API, ARGUMENTS, Case, actions, given


@pytest.fixture
async def prepare():
    tools = Tools()
    yield lambda path, name, choices: actions(tools, Case(path, name, None)).preparer.prepare(choices)
    await tools.close()


def buffer(kind):
    return Part("x", Kind.SLICE, layouts.number(kind))


async def test_defaults_come_from_the_launch_or_the_body(prepare, tmp_path):
    launched = await prepare(EXAMPLES / "stencil.rs", "stencil", given())
    about = launched.description
    assert (about.grid, about.block, about.widths["blurred"]) == ((7, 4, 1), (16, 16, 1), 100)
    assert (launched.values["height"], launched.values["image"].size) == (60, 6000)

    text = (EXAMPLES / "matmul.rs").read_text().partition("const SIDE")[0]
    (tmp_path / "alone.rs").write_text(text.replace("TILE: usize = 16", "TILE: usize = 8"))
    for choices, side in [(given(), 64), (given(n="20"), 20), (given(left="ones:40x40"), 40), (given((3, 3)), 24)]:
        alone = await prepare(tmp_path / "alone.rs", "matmul", choices)
        assert (alone.description.grid, alone.description.block) == ((-(-side // 8),) * 2 + (1,), (8, 8, 1))
        assert (alone.values["n"], alone.values["product"].size) == (side, side * side)


async def test_what_cannot_be_launched_is_refused_with_the_cure(prepare):
    for file, kernel, choices, words in [
        *(
            (EXAMPLES / "matmul.rs", "matmul", given(**arguments), words)
            for arguments, words in [
                ({"n": "-1"}, "does not fit uint32); give a `u32`"),
                ({"n": "1.5"}, "does not fit uint32"),
                ({"n": "[1]"}, "it is one number"),
                ({"left": "@missing.npy"}, "No such file"),
                ({"left": '["a"]'}, "not made of numbers"),
                ({"left": "[[1],[2,3]]"}, "rows of one length"),
                ({"left": "zeros:99999999999"}, "at most"),
                ({"size": "1"}, "it has: n, left, right, product"),
            ]
        ),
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
            await prepare(file, kernel, choices)


async def test_the_rules_judge_the_launch(prepare):
    for name, kernel, choices, expected in [
        ("scale", "scale", given(input="[1]", out="zeros:9"), [("error", "launch-contract")]),
        ("matmul", "matmul", given(block=(32, 32)), [("error", "launch-block-size")]),
        ("vector_add", "vector_add", given((1,), sum="zeros:999"), [("warning", "launch-coverage")]),
        ("vector_add", "vector_add", given(sum="zeros:999"), []),
    ]:
        found = (await prepare(EXAMPLES / f"{name}.rs", kernel, choices)).description.objections
        assert [(one.severity, one.code) for one in found][:1] == expected


async def test_a_struct_is_passed_whole_or_by_fields_as_the_ptx_says(prepare):
    launch = await prepare(ARGUMENTS, "particles", given(view='{"step": 9, "data": [1,2,3]}'))
    whole = packing.arguments(launch)[2]
    flat = re.sub(r"\.param \.align 8 \.b8 (\w+)\[24\]", r".param .b8 \1[16], .param .u32 step", launch.ptx)
    data, step = packing.arguments(replace(launch, ptx=flat))[2:4]
    assert (data.data + step.data, data.pointers[0][0]) == (whole.data[:20], whole.pointers[0][0])
    assert (step.data, data.data[8]) == (b"\x09\0\0\0", 3)
    with pytest.raises(ToolError, match="no known layout"):
        packing.arguments(replace(launch, ptx=launch.ptx.replace("[24]", "[32]")))


def test_each_way_to_write_a_buffer(tmp_path):
    np.save(tmp_path / "my: dätä.npy", np.arange(6.0).reshape(2, 3).T.astype(">f8"))
    for kind, text, expected in [
        ("f32", "@my: dätä.npy", [[0, 3], [1, 4], [2, 5]]),
        ("u64", f"[{2**64 - 1}, 0x10, 1]", [2**64 - 1, 16, 1]),
        ("f64", '[nan, -inf, "inf", 1e3]', [np.nan, -np.inf, np.inf, 1000]),
        ("i8", "range:-2..2", [-2, -1, 0, 1]),
        ("u16", "fill:2x2:7", [[7, 7], [7, 7]]),
        ("bool", "cycle:3", [False, True, False]),
        ("f32", "[]", []),
        ("u32", "random:4:1", [51, 95, 14, 94]),
        ("i32", "random:3:1:-10..10", [0, 9, -8]),
    ]:
        found = values.parse(buffer(kind), text, tmp_path)
        np.testing.assert_array_equal(found, np.array(expected, values.dtype(buffer(kind).element)), text, strict=True)


def test_any_text_is_a_value_or_a_clear_error():
    chance = random.Random(1)
    pieces = [*'[],:x.-@ 0179{}"', "zeros", "range", "random", "fill", "..", "nan", "true", "1e999", "null", "[" * 5000]
    for _ in range(3000):
        text = "".join(chance.choices(pieces, k=chance.randint(0, 6)))
        part = buffer(chance.choice(["u8", "f32", "bool"]))
        try:
            assert values.parse(part, text, Path()).dtype == values.dtype(part.element), text
        except ToolError as error:
            assert "`x` cannot be" in str(error)


async def test_the_report_and_the_plot_keep_what_is_rare(prepare):
    launch = await prepare(EXAMPLES / "vector_add.rs", "vector_add", given((19,), sum="zeros:5000"))
    outcome = cpu.launch(launch)
    assert "no thread wrote 136 elements of sum: 4864..5000" in report.as_text(launch, outcome)
    out = np.zeros(5000, np.float32)
    out[[7, 1234, 4000]] = np.nan, 9, -np.inf
    outcome = RunOutcome(CPU, {"sum": out}, outcome.unwritten)
    found = json.loads(json.dumps(report.as_json(launch, outcome), allow_nan=False))
    assert found["outputs"]["sum"][7] == "nan" and found["time_ms"] is None
    assert {k: found["summaries"]["sum"][k] for k in ("min", "max", "nan")} == {"min": "-inf", "max": 9, "nan": 1}
    plot = json.loads(json.dumps(plots.reduced(launch.description, outcome, "sum"), allow_nan=False))
    assert (plot["shape"], plot["step"], plot["high"][1234 // 5]) == ([1, 1000], [1, 5], 9)
    assert [plot["marks"][i // 5] for i in (7, 100, 4864)] == [plots.NAN, 0, plots.UNWRITTEN]
