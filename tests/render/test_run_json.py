import json
from dataclasses import replace

import numpy as np

from oxide_lsp.executors.driver import KernelError
from oxide_lsp.executors.findings import GpuFault
from oxide_lsp.executors.outcome import RunOutcome
from oxide_lsp.render import plots, run_json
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
    assert (plot["shape"], plot["step"], plot["high"][123 // 5], plot["low"][400 // 5]) == ([1, 1000], [1, 5], 9, None)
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
