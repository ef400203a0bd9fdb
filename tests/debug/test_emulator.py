"""The emulator's debugger, through the commands that a user types."""

import random
import threading
from dataclasses import replace

import numpy as np
import pytest

from oxide_analyzers.debugger import timeline
from oxide_analyzers.debugger.errors import DebugError
from oxide_analyzers.debugger.run_state import RunState
from oxide_analyzers.debugger.skipping import Interests
from oxide_analyzers.diagnostics import Thread
from oxide_analyzers.emulator import loader, warming
from oxide_lsp.debug.cuda_gdb import InitialBreakpoint
from oxide_lsp.debug.emulator_job import BufferElement
from oxide_lsp.debug.emulator_session import OpenedJob
from oxide_lsp.errors import ToolError
from oxide_lsp.features.debug_console import DebugConsole, Movement
from tests.conftest import EXAMPLES
from tests.debug.conftest import debug_jobs, line
from tests.gpu.cases import CASES, Case, given

RACE, PANIC, OVERRUN, BAD_INDEX, ENDLESS = range(1, 6)


class Debugger:
    def __init__(self, job, marker=None, block=0, thread=0):
        if marker is not None:
            stop = InitialBreakpoint("kernels.rs", line(marker), Thread((block, 0, 0), (thread, 0, 0)))
            job = replace(job, stop=stop)
        self.console = DebugConsole(OpenedJob(job))
        self.first_words = self._text(Movement(self.console.opened.start))

    def __call__(self, *commands):
        """What the last command says."""
        return [self._text(self.console.execute(command)) for command in commands][-1]

    def value(self, expression):
        return self(f"print {expression}").partition(" = ")[2]

    @property
    def line(self):
        return self.console.session.view().stack[0].place.line

    def _text(self, answer):
        if isinstance(answer, Movement):
            answer = [*self.console.arrival_lines(answer.run()), *self.console.position_lines()]
        return "\n".join(answer)


@pytest.fixture
def at_call(jobs):
    return Debugger(jobs["tour"], "call", block=1, thread=1)


def test_it_starts_at_the_first_statement(jobs):
    assert Debugger(jobs["tour"]).first_words.splitlines() == [
        "At the start of the kernel, in thread 0 of block 0",
        f"tour at kernels.rs:{line('first')}",
        f"{line('first')}\t    let i = thread::index_1d().get(); // first",
    ]


def test_locals_have_their_rust_names_and_types(at_call):
    assert at_call("info locals").splitlines() == [
        "data = [0, 1, 2, 3, 4, 5, 6, 7]",
        "out = [0, 0, 0, 0, 0, 0, 0]",
        "i = 5",
        "point = Point { x: -5, weights: [0.5, 5] }",
        "side = Right(5)",
        "next = Some(&6)",
    ]
    types = [at_call(f"whatis {name}") for name in ("next", "point.weights", "i")]
    assert types == ["type = Option<&u32>", "type = [f32; 2]", "type = usize"]
    assert at_call("cuda thread (2,0,0) block 1", "print side").endswith("= Left")


def test_a_variable_is_seen_only_in_its_scope(jobs):
    """The inner `total` has a bounds check, whose code comes after that of the store."""
    debugger = Debugger(jobs["tour"], "odd", thread=3)
    assert [debugger.value("total"), debugger("next") and debugger.value("total")] == ["6", "3"]
    debugger("next")
    assert (debugger.line, debugger.value("total")) == (line("store"), "6")
    assert not {"extra", "round", "iter"} & {each.split()[0] for each in debugger("info locals").splitlines()}


def test_a_closure_shows_its_captures_and_a_kernel_its_statics(jobs):
    debugger = Debugger(jobs["captures"], "closure")
    assert debugger("info locals").splitlines() == ["at = 2", "data = [0, 1, 2]", "point.x = 7"]
    assert (debugger.value("point.x + 1"), debugger.value("CALLS[0]")) == ("8", "41")
    assert debugger("up", "print point").endswith("Point { x: 7, weights: [1, 2] }")


def test_a_method_sees_the_constants_of_its_impl(jobs):
    debugger = Debugger(jobs["captures"], "method")
    assert debugger.value("100 * ROWS + 10 * COLUMNS + DEPTH") == "234"
    assert "type = " not in debugger("up", "info locals")
    assert "type = 25" in debugger("next", "info locals")


def test_expressions(at_call):
    expected = {
        "point.weights[1] * SCALE + LIMIT as f32": "10.5",
        "side == Side::Right && side.0 > 2": "true",
        "next.is_none() || *next.0 != 6": "false",
        "data[1..=3]": "[1, 2, 3]",
        "&data[i - 3]": "&data[2]",
        "data.len() - out.len()": "1",
        "point.x / 2 + point.x % 2": "-3",
        "point.x < i": "true",
        "(0.0 / 0.0).is_nan()": "true",
        "300.5 as u8": "255",
        "wide::HALF + crate::HALF * 100 + HALF": "420",
        "u32::MAX": "4294967295",
        "blockIdx.x * blockDim.x + thread::threadIdx_x()": "5",
        "i < 3 && data[i + 100] == 0": "false",
    }
    assert {expression: at_call.value(expression) for expression in expected} == expected


def test_integer_arithmetic_agrees_with_pythons(at_call):
    chance = random.Random(17)

    def expression(depth):
        if depth == 0:
            return chance.choice(["point.x", str(chance.randrange(100))])
        return f"({expression(depth - 1)} {chance.choice('+-*&|^')} {expression(chance.randrange(depth))})"

    for _ in range(60):
        text = expression(3)
        assert at_call.value(text) == str(eval(text.replace("point.x", "-5"))), text


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("print data[8]", "the index is 8, but the length is 8"),
        ("print i / 0", "divides by zero"),
        ("print total", "no variable `total` is in scope"),
        ("print point.y", "it has `x`, `weights`"),
        ("print i }) ; ({ 1", "is not an expression"),
        ("print clamped(1)", "runs no functions"),
        ("break 2", "kernels.rs:2 is not in `tour`"),
        ("break main", "no function `main`"),
        ("break 41 if (", "is not an expression"),
        ("watch i + 1", "is not in memory"),
        ("cuda thread 4", "this launch has 4×1×1"),
        ("finish", "nothing to step out to"),
        ("jump 3", "`help` lists them"),
    ],
)
def test_a_bad_command_says_why_and_changes_nothing(at_call, command, words):
    with pytest.raises(DebugError) as raised:
        at_call(command)
    assert words in str(raised.value)
    assert (at_call.line, at_call.value("i")) == (line("call"), "5")


def test_no_typing_mistake_ends_the_session(at_call):
    chance = random.Random(3)
    words = (
        "i data point side next out . .. [ ] ( ) * & - ! / << == as f32 u8 0 1e99 -1 x len() min(i) :: é 1u128".split()
    )
    answers = 0
    for _ in range(600):
        text = " ".join(chance.choices(words, k=chance.randrange(1, 5)))
        try:
            answers += bool(at_call(f"{chance.choice(['print', 'print', 'across', 'watch'])} {text}"))
        except DebugError as error:
            assert str(error)
    assert answers > 20


def test_steps_go_into_and_out_of_helpers_but_not_libraries(at_call):
    at_call("step")
    assert (at_call.line, at_call.value("MOST")) == (line("in helper"), "8")
    assert at_call("step 2", "backtrace").splitlines() == [
        f"#0  halved at kernels.rs:{line('inlined')}",
        f"#1  clamped<8> at kernels.rs:{line('in helper') + 1}",
        f"#2  tour at kernels.rs:{line('call')}",
    ]
    assert at_call("up", "info locals") == "value = 5\nleast = 5"
    at_call("finish")
    assert at_call.line == line("call")
    at_call("next")
    assert (at_call.line, at_call.value("total")) == (line("call") + 1, "5")


def test_a_conditional_breakpoint_picks_its_thread_in_both_directions(jobs):
    debugger = Debugger(jobs["tour"])
    assert "thread 2 of block 1" in debugger(f"break {line('loop')} if i == 6 && round > 0", "continue")
    rounds = [debugger(command) and debugger.value("round") for command in ("frame", "continue", "reverse-continue")]
    assert rounds == ["1", "2", "1"]
    assert "At the start of the kernel" in debugger("reverse-continue")
    assert "cannot be evaluated: no variable `nothing`" in debugger("delete", "break clamped if nothing", "continue")


def test_stepping_back_shows_what_stepping_forwards_did(jobs, monkeypatch):
    """With a checkpoint at every chance, so that lines straddle them and old ones are dropped."""
    monkeypatch.setattr(timeline, "_TICKS_BETWEEN_LOOKS_AT_THE_CLOCK", 25)
    monkeypatch.setattr(timeline, "_MIN_SECONDS_BETWEEN_CHECKPOINTS", -1)
    monkeypatch.setattr(timeline, "_RUNNING_TIME_PER_COPYING_TIME", -1000)
    debugger = Debugger(jobs["tour"], "first", thread=3)
    seen = []
    while debugger.line != line("odd"):
        seen.append((debugger.line, debugger("info locals")))
        debugger("next")
    for expected in reversed(seen):
        debugger("back")
        assert (debugger.line, debugger("info locals")) == expected
    assert len(seen) > 12 and "At the start" in debugger("back")


def test_a_variable_across_threads_marks_those_on_other_paths(jobs):
    debugger = Debugger(jobs["tour"], "odd", thread=1)
    assert debugger("across total").splitlines()[:5] == [
        "total in block 0, from 4 to 6",
        "     0   1   2   3",
        "0+ (3)   4 (5)   6",
        "",
        "0+ ··▁▁··██",
    ]
    narrow = debugger.console.table("total").as_lines(width=12)
    assert narrow[1:4] == ["     0   1", "0+ (3)   4", "2+ (5)   6"]
    debugger("cuda block 1")
    (row,) = debugger.console.table("data[i + 2]", debugger.console.session.focus).as_json()["rows"]
    cells = [(cell["path"], cell["value"]) for cell in row["cells"]]
    assert cells == [("elsewhere", "6"), ("here", "7"), ("elsewhere", None), ("elsewhere", None)]


def test_it_stops_when_any_thread_writes_an_element(jobs):
    debugger = Debugger(jobs["tour"])
    assert "thread 2 of block 1 wrote out[6] = 9, which was 0" in debugger("watch out[6]", "continue")
    assert debugger.line == line("store")
    assert debugger("continue").endswith("tour has run to its end") and debugger.value("out[5..]") == "[8, 9]"
    assert "wrote out[6]" in debugger("reverse-continue")


def test_a_watch_on_a_local_or_a_shared_array_is_of_that_copy(jobs):
    debugger = Debugger(jobs["tour"], "loop", block=1, thread=1)
    assert "thread 1 of block 1 wrote total = 6, which was 5" in debugger("watch total if total > 5", "continue")
    debugger = Debugger(jobs["faults"], "neighbour")
    assert debugger("info shared") == "TILE = [0, 1, 2, 3, 4, 5, 6, 7]"
    assert "thread 4 of block 0 wrote TILE[4] = 6, which was 4" in debugger("watch TILE if own == 4", "continue")


def test_it_goes_to_the_last_store_of_an_element(jobs):
    debugger = Debugger(replace(jobs["tour"], last_store=BufferElement("out", 4)))
    assert "The last store: thread 0 of block 1 wrote out[4] = 7" in debugger.first_words
    assert (
        "No thread writes data[4]" in Debugger(replace(jobs["tour"], last_store=BufferElement("data", 4))).first_words
    )
    with pytest.raises(ToolError, match="`out` has 7 elements"):
        Debugger(replace(jobs["tour"], last_store=BufferElement("out", 7)))


def test_at_a_race_each_thread_is_at_its_own_access(with_fault):
    debugger = Debugger(with_fault(RACE))
    assert "data race on `TILE[0]`: thread 0 of block 0 writes it and thread 7 of block 0 reads it" in debugger("c")
    assert (debugger.line, debugger.value("round"), debugger.value("TILE[0]")) == (line("fill"), "1", "2")
    debugger("cuda thread 7")
    assert (debugger.line, debugger.value("round"), debugger.value("TILE[0]")) == (line("neighbour"), "0", "0")
    debugger("next")
    assert (debugger.line, debugger.value("value")) == (line("neighbour") + 1, "0")


@pytest.mark.parametrize(
    ("kind", "words", "markers", "own"),
    [
        (PANIC, 'panicked at `panic!("five")`', ["panic"], "5"),
        (OVERRUN, "thread 7 of block 0 reads `data[8]`", ["overrun"], "7"),
        (BAD_INDEX, "thread 6 of block 0 trapped", ["index", "lookup"], "6"),
    ],
)
def test_it_stops_by_itself_at_a_fault(with_fault, kind, words, markers, own):
    debugger = Debugger(with_fault(kind))
    assert words in debugger("continue")
    assert [frame.place.line for frame in debugger.console.session.view().stack] == [*map(line, markers)]
    assert debugger(f"frame {len(markers) - 1}") and debugger.value("own") == own
    debugger("continue")
    assert words in debugger("reverse-continue")


def test_an_endless_loop_can_be_paused(with_fault):
    debugger = Debugger(with_fault(ENDLESS), "forever")
    threading.Timer(0.05, debugger.console.session.interruption.set).start()
    assert "Paused" in debugger("continue") and debugger.line in (line("forever") - 1, line("forever"))


def test_a_thread_that_never_comes_to_the_line_is_reported(jobs):
    words = Debugger(jobs["tour"], "odd", thread=2).first_words
    assert words.splitlines() == [
        "1",
        "3",
        "5",
        f"That thread never reached kernels.rs:{line('odd')}",
        "tour has run to its end",
    ]


def test_switching_to_a_block_that_is_not_running_moves_the_launch(jobs, monkeypatch):
    monkeypatch.setattr(loader, "_BATCH_THREADS", 4)
    debugger = Debugger(jobs["tour"], "call", thread=1)
    for block, i in ((1, "5"), (0, "1")):
        assert "was not running" in debugger(f"cuda block {block}")
        assert (debugger.line, debugger.value("i")) == (line("call"), i)
    assert "The focus moves to thread 0 of block 1" in debugger("next 50")


@pytest.mark.parametrize("data_length", [24, 18], ids=["to the end", "to a panic"])
def test_skipping_blocks_as_machine_code_changes_nothing(jobs, monkeypatch, data_length):
    monkeypatch.setattr(loader, "_BATCH_THREADS", 4)
    monkeypatch.setattr(warming, "HOT_WORK", 0)
    launch = jobs["tour"].launch
    values = {"data": np.arange(data_length, dtype=np.uint32), "out": np.zeros(24, np.uint32)}
    values["out"][13] = 11  # what is stored there
    launch = replace(launch, description=replace(launch.description, grid=(6, 1, 1)), values=values)
    job = replace(jobs["tour"], launch=launch)
    commands = ["back", "info locals", "watch out[13]", "c", "rc", "rc", "c", "c", "p out", "rc", "cuda block 0", "n"]

    def transcript():
        at_store = Debugger(replace(job, last_store=BufferElement("out", 9)))
        in_thread = Debugger(job, "call", block=2, thread=1)
        return [at_store.first_words, in_thread.first_words, *map(in_thread, commands)]

    skipped_blocks = set()
    skip_batch = RunState.skip_batch

    def counted(state, *arguments):
        skipped_blocks.add(state.step.batch.first_block)
        return skip_batch(state, *arguments)

    monkeypatch.setattr(RunState, "skip_batch", counted)
    with_skipping = transcript()
    assert skipped_blocks >= {0, 1, 3, 4}
    assert "thread 1 of block 3 wrote out[13] = 11, which was 11" in with_skipping[5]
    monkeypatch.setattr(Interests, "may_skip", lambda interests, state: False)
    assert with_skipping == transcript()


def test_cuda_cpp_and_asynchronous_copies():
    copying = Case(EXAMPLES / "tensor_cores/mma_matmul.rs", "mma_matmul", None, given((1,), (128,)))
    jobs = debug_jobs({"blend": CASES["baracuda"], "copying": copying, "ring": CASES["wgmma_matmul"]})
    debugger = Debugger(jobs["blend"])
    debugger("break 7 if i == 300", "continue")
    assert debugger("info locals").splitlines()[2:] == [
        "mixed = &mixed[0]",
        "share = 0.25",
        "count = 1000",
        "i = 300",
        "rest = 0.75",
    ]
    assert debugger.value("first[i + 1..i + 3]") == "[1, 2]"

    debugger = Debugger(jobs["copying"])
    commit = copying.file.read_text().partition("cp_async_commit_group();")[0].count("\n") + 1
    assert debugger(f"break {commit}", "continue", "info async").endswith(", not yet committed")
    assert debugger("next", "info async").endswith(", committed")

    debugger = Debugger(jobs["ring"])
    wait = CASES["wgmma_matmul"].file.read_text().partition("wait(stage.full")[0].count("\n") + 1
    lines = debugger(f"break {wait}", "continue", "info async").splitlines()
    assert lines[0].startswith("TMA load into byte 0 of `LEFT`") and lines[0].endswith("issued by thread 128")
    assert "the mbarrier at byte 0 of `EMPTY` is in phase 0, and has 0 of 128 arrivals" in lines
    after_wait = debugger("next 4", "info async").splitlines()
    assert after_wait[0] == "`wgmma` from byte 0 of `RIGHT`, not yet committed" and lines[0] not in after_wait
