from dataclasses import replace

import numpy as np

from oxide_analyzers.diagnostics import Severity
from oxide_lsp.executors.devices import GpuDevice
from oxide_lsp.executors.outcome import RunOutcome
from oxide_lsp.executors.result import RunResult
from oxide_lsp.launch.assumptions import AssumedGeometry, AssumedInstance, AssumedSharedMemory, GeometrySource
from oxide_lsp.launch.expectations import LengthMismatch, compare
from oxide_lsp.launch.history import OutputChanged, OutputIncomparable, OutputUnchanged, TimeChanged
from oxide_lsp.launch.prepared import LaunchDiagnostic
from oxide_lsp.render import run_text
from tests.launch.launches import SOURCE, emulate, with_one_buffer

GPU = GpuDevice(name="H100", index=1, count=2, peak_bandwidth=4e9, compute_capability=90, cuda_version=(13, 0))


def test_a_run_on_the_emulator():
    result = emulate(with_one_buffer(threads=10, out="zeros:12"))
    assert run_text.full_text(replace(result, mismatches=[])).split("\n  ") == [
        "kernel ran on CPU (emulator) (grid 1, block 10)",
        "as expected",
        "out = [0, 1, 2, 3, 4, 5, 6, 7, ...] (12 elements, from 0 to 9)",
        "no thread wrote 2 elements of out: 10..12",
        "assumed: the geometry is the one that its indexing implies",
        "compiler: by hand",
    ]


def test_a_run_on_a_gpu():
    launch = with_one_buffer(element="f32", out="zeros:1000")
    assumptions = (AssumedInstance("k_f32", ("k_f32", "k_f64")), AssumedGeometry(GeometrySource.HOST_LAUNCH))
    description = replace(
        launch.description, assumptions=(*assumptions, AssumedSharedMemory(64)), row_widths={"out": 2}
    )
    outcome = RunOutcome(GPU, {"out": np.array([0.1, np.nan, 2, 3], np.float32)}, milliseconds=(0.003, 0.004, 1.5))
    changes = [TimeChanged(0.002, 0.004), OutputUnchanged("a"), OutputIncomparable("b"), OutputChanged("c", 1, 0.25)]
    mismatches = [
        LengthMismatch("a", 1, 2),
        compare("out", np.float32([[0.1, 9], [2, 3]]), np.float32([0.2, 9, 2, 4]), 0, 0),
    ]
    result = RunResult("GPU", replace(launch, description=description), outcome, changes, mismatches)
    assert run_text.full_text(result).split("\n  ") == [
        "kernel ran in 4.0 µs on H100, GPU 1 of 2 (grid 1, block 4)",
        "unexpected: `a` has 1 element, not 2",
        "unexpected: `out[0]` is 0.1, not 0.2; 2 of 4 differ",
        "  the largest absolute error is 1, at row 1, column 1 (3.0, not 4.0)",
        "  the largest relative error is 0.5, at row 0, column 0 (0.1, not 0.2)",
        "out = [0.1, nan, 2.0, 3.0] (2×2 elements, from 0.1 to 3, 1 NaN)",
        "which elements were written is not known",
        "time: 3.0 µs to 1.50 ms in 3 launches",
        "bandwidth: 1.0 GB/s, if each buffer passes once: 25% of the peak",
        "since the last run: time 2.0 µs → 4.0 µs (+100%)",
        "since the last run: a is the same",
        "since the last run: b has another type or length",
        "since the last run: 1 element of c changed, by up to 0.25",
        "assumed: the instance is `k_f32`, of: k_f32, k_f64",
        "assumed: the geometry is that of a launch in the source",
        "assumed: 64 bytes of dynamic shared memory",
        "compiler: by hand",
    ]


def test_a_fault_under_a_guessed_launch_says_so_first():
    result = emulate(with_one_buffer("trap;"))
    error = "error[trap]: kernel.rs:13: thread 0 of block 0 trapped: an index was out of range, or it panicked"
    headline, caveat, rest = run_text.one_line(result).split("; ")
    assert (headline, rest) == ("kernel failed on CPU (emulator) (grid 1, block 4)", error)
    assert caveat.startswith("this launch was guessed (the geometry, `out`)")
    assert run_text.first_error(result) == error
    headline = "compute-sanitizer found 1 fault in this launch of kernel (grid 1, block 4)"
    assert run_text.sanitizer_lines(result)[:3] == [headline, caveat, error]


def test_a_panic_has_its_own_line_its_text_and_its_callers():
    helper = ".func helper() {\n.reg .pred %q; @!%q bra fail;\nret;\nfail: trap; }"
    launch = with_one_buffer("call helper;", helper)
    launch = replace(launch, description=replace(launch.description, panics={(SOURCE, 6): 'panic!("no")'}))
    assert run_text.first_error(emulate(launch)) == (
        "error[trap]: kernel.rs:7: thread 0 of block 0 trapped: an index was out of range, or it panicked "
        'at `panic!("no")` (called from kernel.rs:16)'
    )


def test_the_first_error_may_be_a_rules():
    launch = with_one_buffer()
    diagnostics = [LaunchDiagnostic(level, "rule", "why", (SOURCE, 2)) for level in (Severity.WARNING, Severity.ERROR)]
    result = emulate(replace(launch, description=replace(launch.description, diagnostics=diagnostics)))
    assert result.has_errors and run_text.first_error(result) == "error[rule]: kernel.rs:3: why"


def test_long_printing_is_cut():
    result = RunResult("GPU", with_one_buffer(), RunOutcome(GPU, printed="line\n" * 42))
    text = run_text.full_text(result)
    assert "it has no outputs" in text and text.count("printed: line") == 40 and "printed: and 2 more lines" in text
    assert run_text.one_line(result).count("line") == 3
