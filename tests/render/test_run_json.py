import json
from dataclasses import replace

import numpy as np
import pytest

from oxide_lsp.executors.driver import KernelError
from oxide_lsp.executors.findings import GpuFault
from oxide_lsp.executors.outcome import RunOutcome
from oxide_lsp.launch.expectations import compare
from oxide_lsp.render import plots, run_json, run_text
from tests.launch.launches import SOURCE, emulate, with_one_buffer
from tests.render.test_run_text import GPU


def strictly(value):
    return json.loads(json.dumps(value, allow_nan=False))


def test_the_json_and_the_plot_keep_what_is_rare():
    result = emulate(with_one_buffer(threads=1000, element="f32", out="zeros:5000"))
    out = np.zeros(5000, np.float32)
    out[[7, 123, 400]] = np.nan, 9, -np.inf
    result = replace(result, outcome=replace(result.outcome, outputs={"out": out}))

    answer = strictly(run_json.as_json(result, max_elements=8))
    assert answer["outputs"]["out"] == [0] * 7 + ["nan"] and answer["time_ms"] is None
    summary = answer["summaries"]["out"]
    assert (summary["min"], summary["max"], summary["nan"]) == ("-inf", 9, 1)
    assert (summary["unwritten"], summary["unwritten_ranges"]) == (4000, [[1000, 5000]])

    plot = strictly(plots.plot_of(result.launch.description, result.outcome, "out"))
    assert (plot["shape"], plot["step"], plot["high"][123 // 5], plot["low"][400 // 5]) == ([1, 1000], [1, 5], 9, 0)
    assert [plot["marks"][index // 5] for index in (7, 100, 1000)] == [plots.HAS_NAN, 0, plots.HAS_UNWRITTEN]


def test_a_matrix_is_a_heat_map_and_a_table():
    result = emulate(with_one_buffer(threads=3, out="zeros:256x40"))
    plot = strictly(plots.plot_of(result.launch.description, result.outcome, "out"))
    assert (plot["shape"], plot["step"], plot["high"][:4]) == ([128, 40], [2, 1], [0, 1, 2, None])
    table = plot["table"]
    assert (table["width"], len(table["rows"]), table["rows"][0]) == (40, 32, ["0", "1", "2"] + [None] * 29)


def test_a_race_has_both_lines_and_both_threads():
    result = emulate(with_one_buffer("st.u32 [%cell], 1;\nld.u32 %r1, [%out];"))
    (finding,) = strictly(run_json.as_json(result))["findings"]
    assert (finding["file"], finding["line"], finding["related"]) == (SOURCE, 14, [{"file": SOURCE, "line": 13}])
    assert len(finding["threads"]) == 2 and {"block": [0, 0, 0], "thread": [0, 0, 0]} in finding["threads"]


def test_a_gpu_gives_times_and_no_lines():
    outcome = RunOutcome(GPU, findings=(GpuFault(error=KernelError.ASSERT),), milliseconds=(1, 2, 4))
    answer = strictly(run_json.as_json(replace(emulate(with_one_buffer(out="zeros:500000")), outcome=outcome)))
    assert (answer["on"], answer["time_ms"], answer["passed"]) == ("gpu", 2, False)
    speeds = {"gigabytes_per_second": 1, "peak_gigabytes_per_second": 4}
    assert answer["timing"] == {"median_ms": 2, "min_ms": 1, "max_ms": 4, "launches": 3, **speeds}
    assert (answer["findings"][0]["file"], answer["findings"][0]["line"]) == (None, None)


def described(out):
    """The summary, the plot and the line of text of an output whose elements were all written."""
    result = emulate(with_one_buffer())
    outcome = replace(result.outcome, outputs={"out": out}, unwritten={})
    description = result.launch.description
    summary = strictly(run_json.as_json(replace(result, outcome=outcome)))["summaries"]["out"]
    return summary, strictly(plots.plot_of(description, outcome, "out")), run_text.output_lines(description, outcome)[0]


def test_large_integers_are_exact_also_beside_floats():
    large = 2**64 - 3
    summary, plot, _ = described(np.array([large + 2, large, large + 1], np.uint64))
    assert summary["range"] == plot["range"] == [str(large), str(large + 2)]
    assert (plot["labels"][2], plot["above_least"]["high"]) == (str(large + 1), [2, 0, 1])
    summary, _, text = described(np.array([(0.5, large)], [("mass", "f4"), ("id", "u8")]))
    assert summary["max"] == large and f"from 0.5 to {large}" in text


def test_close_values_are_told_apart():
    summary, plot, text = described(np.array([1000.0001, 1000.0002], np.float32))
    assert summary["range"] == plot["labels"] == ["1000.0001", "1000.0002"] and "1000.0001 to 1000.0002" in text
    assert plot["above_least"]["high"] == [0, 2**-14]
    assert described(np.array([1, 2], np.float32))[1]["above_least"] is None


def test_the_legend_has_the_least_of_a_cell_and_infinities_are_marked():
    out = np.full((256, 2), 5, np.float32)
    out[1] = -7, np.inf
    summary, plot, text = described(out)
    assert (plot["range"], plot["labels"][:2], plot["marks"][:2]) == (["-7", "5"], ["-7 to 5", "5"], [0, 4])
    assert summary["infinite"] == 1 and "from -7 to inf, 1 infinite" in text


@pytest.mark.parametrize(
    "out", [np.zeros(0, np.int8), np.array([True, False]), np.full(3, np.nan), np.int8([-128, 127])]
)
def test_odd_outputs_have_a_plot(out):
    assert len(described(out)[1]["labels"]) == out.size


@pytest.mark.parametrize("shape", [(1000,), (70, 70)])
def test_the_pages_of_a_table_reach_every_value(shape):
    out = np.arange(np.prod(shape)).reshape(shape)
    result = emulate(with_one_buffer())
    outcome = replace(result.outcome, outputs={"out": out}, unwritten={})
    pages = {}
    waiting = [0]
    while waiting:
        start = waiting.pop()
        if start is not None and start not in pages:
            pages[start] = plots.table_of(result.launch.description, outcome, "out", start)
            waiting += pages[start]["neighbours"].values()
    values = [int(text) for page in pages.values() for row in page["rows"] for text in row]
    assert sorted(values) == list(range(out.size))


def test_a_mismatch_has_its_figures_and_a_plot_whose_cells_lead_to_their_worst_element():
    result = emulate(with_one_buffer(element="f32", out="zeros:200x300", body=""))
    expected = np.zeros((200, 300), np.float32)
    expected[[150, 151], [30, 32]] = 1, 4
    result = replace(result, mismatches=[compare("out", result.outcome.outputs["out"], expected, 0, 0)])
    assert run_json.as_json(result, 0)["differences"]["out"]["largest_absolute"] == {"error": 4, "at": [151, 32]}

    difference = plots.plots_of(result)["out"]["difference"]
    cell = difference["high"].index(4)
    assert (difference["step"], cell, difference["elements"][cell]) == ([2, 3], 75 * 100 + 10, 151 * 300 + 32)
