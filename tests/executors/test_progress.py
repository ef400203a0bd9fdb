import io
import itertools
import sys

import pytest

from oxide_lsp.cli import progress as cli_progress
from oxide_lsp.executors import cpu, progress
from oxide_lsp.render import run_text
from oxide_lsp.workers import reports
from tests.launch.launches import with_one_buffer

COUNTED = "again: add.u64 %rd1, %rd1, 1; setp.lt.u64 %p1, %rd1, {}; @%p1 bra again;"


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    """In place of the real one: each step takes a second."""
    monkeypatch.setattr(progress, "time", type("Clock", (), {"monotonic": itertools.count().__next__}))


def timeout_message(body, timeout=40):
    launch = with_one_buffer(body)
    (line,) = run_text.finding_lines(launch.description, cpu.run_in_process(launch, timeout).findings)
    return line


def test_a_run_that_is_advancing_is_not_called_an_infinite_loop():
    message = timeout_message(COUNTED.format(6000))
    assert "it was advancing, with 0 of 1 block finished, and would take about 5 hours or more in all: raise" in message
    assert "infinite" not in message
    assert "years or more in all: check the loop's bound" in timeout_message(COUNTED.format(-1))
    assert "look for an infinite loop" in timeout_message("again: bra again;")


@pytest.mark.parametrize("timeout", range(32, 42))
def test_nor_is_one_whose_time_ends_as_it_comes_to_its_second_loop(timeout, monkeypatch):
    monkeypatch.setattr(progress, "_MAX_OVERTIME_SECONDS", 10)
    first = "first: add.u32 %r5, %r5, 1; setp.lt.u32 %p5, %r5, 10; @%p5 bra first;"
    assert "it was advancing" in timeout_message(first + COUNTED.format(6000), timeout)


@pytest.mark.parametrize("is_terminal", [True, False])
def test_the_command_line_shows_progress(is_terminal, monkeypatch):
    errors = io.StringIO()
    errors.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", errors)
    monkeypatch.setenv("COLUMNS", "100")
    with cli_progress.shown(), progress.as_pass(1, 2):
        cpu.run_in_process(with_one_buffer(COUNTED.format(10)))
        reports.send(None)
    assert "running on the emulator (pass 1 of 2): 20 s, 0 of 1 block finished, about 1" in errors.getvalue()
    assert errors.getvalue().endswith("\r\033[K" if is_terminal else "to go\n")
