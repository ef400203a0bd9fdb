"""The parts of a sweep that need no compiler."""

import math
import random
from dataclasses import replace

import numpy as np
import pytest

from oxide_analyzers.syntax.parse import parse
from oxide_analyzers.text import Source
from oxide_lsp.compile.result import Element, Field, Kind, Parameter, Part, Signature
from oxide_lsp.errors import ToolError
from oxide_lsp.executors.cpu import CPU
from oxide_lsp.executors.outcome import RunOutcome
from oxide_lsp.launch.prepared import LaunchDescription, PreparedLaunch
from oxide_lsp.render import tuning
from oxide_lsp.tuning import constants, outputs, proposals, search, storage, sweep
from oxide_lsp.tuning.formulas import FormulaScope
from oxide_lsp.tuning.geometry import Coverage
from oxide_lsp.tuning.outputs import FinishedRun, UnwrittenElements
from oxide_lsp.tuning.problems import Problem, counterparts
from oxide_lsp.tuning.results import OutputCheck, Rejection, Safety, TuningResult, VariantResult
from oxide_lsp.tuning.sweep import Tolerance

F32 = Element(4, (Field("", "f32"),))
U32 = Element(4, (Field("", "u32"),))


def buffer(name):
    return Part(name, Kind.SLICE, F32)


def number(name):
    return Part(name, Kind.SCALAR, U32)


# What the user writes


@pytest.mark.parametrize(
    "texts", [["TILE"], ["TILE="], ["=8"], ["T=1;exit()"], ["T=8 /* */"], ["T=8,,9"], ["block=0"], ["T=1", "T=2"]]
)
def test_only_numbers_and_names_can_be_pasted_into_the_source(texts):
    with pytest.raises(ToolError):
        sweep.parse_parameters(texts)


def test_values_are_listed_once_and_blocks_in_one_spelling():
    parameters = sweep.parse_parameters([" TILE = 8, 16,8,", "block=256x1,16x16,256"])
    assert list(map(str, parameters)) == ["TILE=8,16", "block=256,16x16"]
    assert len(sweep.combinations(parameters)) == 4


def test_random_formulas_mean_what_they_do_in_python():
    generator = random.Random(0)
    values = {"BM": 64, "TM": 3, "n": 1000}

    def formula(depth):
        if depth == 0:
            return generator.choice([*values, "7"])
        operator = generator.choice(["+", "*", "/", "%", "<", "=="])
        right = formula(0 if operator in "/%" else depth - 1)
        return f"({formula(depth - 1)} {operator} {right})"

    scope = FormulaScope({name: str(value) for name, value in values.items()})
    for text in (formula(3) for _ in range(200)):
        assert scope.value(text) == eval(text.replace("/", "//"), dict(values)), text


def test_only_a_grids_own_divisions_round_up():
    scope = FormulaScope({"n": "1_000usize", "HALF": "TILE as u32 / 2", "TILE": "33"}, (8, 1, 1), rounds_up=True)
    assert scope.extents("n / HALF, max(n / block.x, 2)") == (63, 125, 1)


@pytest.mark.parametrize("formula", ["A", "1 / 0", "f(1)", "grid.x", "block.x", "2 **"])
def test_a_bad_formula_is_an_error(formula):
    with pytest.raises(ToolError):
        FormulaScope({"A": "B", "B": "A"}).value(formula)


def test_only_what_looks_like_a_tile_is_proposed():
    values = {"TILE": "16", "RADIUS": "3", "SIDE": "4096", "PITCH": "TILE + 1"}
    assert list(map(str, proposals.propose(values, (16, 16, 1)))) == ["TILE=8,16,32"]
    assert "32x8" in proposals.propose({}, (16, 16, 1))[0].values


# Constants


def test_every_rust_constant_of_a_name_changes_and_no_line_moves():
    text = "// é const T: u32 = 1;\r\nconst T: u32 = 2\r\n    * 8;\r\nfn f() { const T: usize = 16; const U: u32 = T; }"
    source = Source("/a.rs", text.encode())
    edited = constants.with_values(constants.rust_definitions(parse(source)), {"T": "4"})["/a.rs"]
    lines = ["// é const T: u32 = 1;", "const T: u32 = 4", ";", "fn f() { const T: usize = 4; const U: u32 = T; }"]
    assert edited.data.decode().splitlines() == lines


def test_cpp_constants_are_macros_and_variables_outside_comments():
    text = b"#define A 8 // rows\r\n#define F(x) x\r\n/*\n#define B 1\n*/ static constexpr unsigned int C = A * 2;"
    defined = constants.cpp_definitions(Source("/a.cu", text + b"\nfloat f(const int d = 1, int e = 2);"))
    assert {each.name: each.value for each in defined} == {"A": "8", "C": "A * 2"}


# Geometry and sizes


def test_a_grid_follows_the_size_that_each_axis_covers():
    known = Coverage((5, 3, 1), (16, 16, 0), {"rows": 40, "columns": 72, "x.len()": 2880})
    assert known.grid_for((32, 32, 0), {"rows": 4096, "columns": 1000, "x.len()": 4_096_000}) == (32, 128, 1)
    unexplained = Coverage((132, 1, 1), (256, 0, 0), {"n": 10**6})
    assert unexplained.grid_for((128, 0, 0), {"n": 10**6}) == (264, 1, 1)
    assert unexplained.grid_for((128, 0, 0), {"n": 10**7}) is None


def test_a_smaller_problem_keeps_the_shapes_and_the_remainders():
    generator = random.Random(0)
    parts = (number("rows"), number("columns"), buffer("matrix"), buffer("sums"))
    for _ in range(30):
        rows, columns = generator.sample(range(32, 1500), 2)
        tiles = generator.sample([8, 16, 24, 64, 128], 2)
        buffers = {"matrix": np.zeros(rows * columns, np.float32), "sums": np.zeros(rows, np.float32)}
        small = Problem(parts, {"rows": rows, "columns": columns}, buffers).smaller(tiles).numbers
        assert small["matrix.len()"] == small["rows"] * small["columns"] <= rows * columns
        assert small["sums.len()"] >= small["rows"] >= min(rows, 2 * max(tiles))
        assert all((small["rows"] - rows) % tile == (small["columns"] - columns) % tile == 0 for tile in tiles)


def test_another_kernel_gets_the_arguments_by_name_or_else_by_position():
    first = [number("n"), buffer("x"), buffer("y")]
    assert counterparts([buffer("y"), buffer("x")], first) == {"x": "x", "y": "y"}
    assert counterparts([number("side"), buffer("a"), buffer("b")], first) == {"side": "n", "a": "x", "b": "y"}
    with pytest.raises(ToolError, match="another type"):
        counterparts([buffer("a"), number("side"), buffer("b")], first)


# Outputs


def finished(output, unwritten=()):
    part = replace(buffer("y"), is_output=True)
    signature = Signature("k", (Parameter("y", "", Kind.SLICE, "f32", True, 16, 8, (part,)),))
    description = LaunchDescription(signature, (1, 1, 1), (1, 1, 1), 0, {"y": ""}, {}, "", ())
    launch = PreparedLaunch(description, "", {"y": np.zeros(len(output), np.float32)})
    mask = np.isin(range(len(output)), unwritten)
    return FinishedRun(launch, RunOutcome(CPU, {"y": np.array(output, np.float32)}, {"y": mask}))


def test_rounding_is_no_difference_but_a_large_element_hides_no_error():
    reference = finished([1e9, 100, 100, 1e-7, 0])
    assert outputs.first_difference(finished([1.00001e9, 100.001, 100, -1e-4, 0]), reference, Tolerance()) is None
    assert outputs.first_difference(finished([1e9, 100, 101, 0, 0]), reference, Tolerance()).first.index == 2


def test_leaving_out_a_zero_is_a_difference():
    difference = outputs.first_difference(finished([1, 0], unwritten=[1]), finished([1, 0]), Tolerance())
    assert difference == UnwrittenElements("y", 1, 1)


def test_zeros_and_nans_are_no_evidence():
    assert finished([0, 2]).has_effect and not finished([0, math.nan, math.inf]).has_effect


# The search and the winner


def test_the_search_finds_the_valley_in_a_twentieth_of_the_space():
    parameters = sweep.parse_parameters([f"{name}=0,1,2,3,4,5,6,7,8,9" for name in "ABC"])
    allowed = [choice for choice in sweep.combinations(parameters) if choice["A"] != choice["B"]]
    guided = search.search_of(parameters, allowed, 45)
    times = {}
    for _ in range(guided.total):
        choice = guided.ask()
        a, b, c = point = tuple(map(int, choice.values()))
        assert choice in allowed and point not in times
        times[point] = 10 + (a - 7) ** 2 + (b - 2) ** 2 + (c - 4) ** 2
        guided.tell(None if c == 0 else times[point])
    assert min(times.values()) <= 11


def test_a_faster_variant_that_was_not_examined_is_named_and_does_not_win():
    def variant(name, microseconds, safety=Safety.PROVED, output=OutputCheck.SAME):
        return VariantResult("k", {"T": name}, microseconds=microseconds, safety=safety, output=output)

    variants = (
        variant("proved", 9.0, output=OutputCheck.REFERENCE),
        variant("emulated", 6.0, Safety.EMULATED),
        variant("unchecked", 3.0, output=OutputCheck.UNCHECKED),
        variant("unknown", 2.0, Safety.UNKNOWN),
        variant("racy", 1.0).rejected(Rejection.RACES, "why"),
    )
    assert tuning.conclusions(TuningResult("k", {}, "GPU", True, 5, 5, variants)) == [
        "winner: T=emulated, 6.0 µs, 1.50 times as fast as T=proved",
        "the winner was not proved free of races; one run on the emulator showed none",
        "the fastest that was proved is T=proved, 9.0 µs",
        "T=unknown is the fastest, but cannot win: not proved; same output",
        "rejected: races (1)",
    ]


@pytest.mark.parametrize("text", ["", "[]", '{"version": 1}', '{"version": 1, "result": 3, "tolerance": {}}'])
def test_a_damaged_folder_is_an_error_with_its_cure(tmp_path, text):
    (tmp_path / "sweep.json").write_text(text)
    with pytest.raises(ToolError, match="make one with `oxide-lsp tune --prepare`"):
        storage.load(tmp_path)
