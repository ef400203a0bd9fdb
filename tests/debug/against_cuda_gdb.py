"""Compare the emulator's debugger with what cuda-gdb showed on a GPU: `python -m tests.debug.against_cuda_gdb`.

`tests.gpu.locals` has the breakpoints, and records cuda-gdb's side. Each variable that we show is compared with the
one of that name and line there, leaf by leaf, and a float by its bits. A pointer is compared by what it points to.
"""

import json
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from oxide_analyzers.debugger.errors import DebugError
from oxide_analyzers.debugger.value_types import EnumType, NumberKind, NumberType, PointerType, RecordType
from oxide_lsp.debug.emulator_session import OpenedJob
from oxide_lsp.render import debug_stops
from tests.debug.conftest import debug_jobs
from tests.gpu.locals import RECORDED, STOPS

MAX_ELEMENTS = 6
"""Of an array or a slice, as in locals_in_gdb.py."""
LOOP_STATE = "iter"
"""rustc's own variable for a `for` loop, which only cuda-gdb shows."""


def leaves_of(name, value):
    """Named and written as locals_in_gdb.py does."""
    match value.type:
        case NumberType(kind=NumberKind.FLOAT):
            return {name: float(value.numbers()[0]).hex()}
        case NumberType(kind=kind):
            return {name: str(int.from_bytes(value.data()[0].tobytes(), "little", signed=kind is NumberKind.SIGNED))}
        case PointerType():
            return leaves_of(f"{name}.*", value.dereferenced())
        case EnumType(variants=variants):
            variant = variants[value.variant_indices()[0]]
            return {name: variant.name} | _leaves_of_members(f"{name}.{variant.name}", value, variant.members)
        case _ if value.has_elements:
            length = int(value.lengths()[0])
            leaves = {f"{name}.len()": str(length)} if isinstance(value.type, RecordType) else {}
            for index in range(min(length, MAX_ELEMENTS)):
                leaves |= leaves_of(f"{name}[{index}]", value.element(np.array(index)))
            return leaves
        case RecordType(members=members):
            return _leaves_of_members(name, value, members)
    return {}


def _leaves_of_members(name, value, members):
    leaves = {}
    for member in members:
        leaves |= leaves_of(f"{name}.{member.name}", value.part(member))
    return leaves


@dataclass
class Comparison:
    variables: int = 0
    differences: dict = field(default_factory=dict)
    """For each variable that is not the same, our leaves and cuda-gdb's, without those that are equal."""

    def add(self, name, ours, theirs):
        equal = dict(ours.items() & theirs.items())
        self.variables += 1
        if ours != theirs:
            self.differences[name] = [{key: side[key] for key in side if key not in equal} for side in (ours, theirs)]


def compare(name, job):
    """The thread, the call stack and the names must be the same. cuda-gdb also lists variables that are shadowed."""
    stop = STOPS[name]
    recorded = json.loads(RECORDED.read_text())[name]
    frames = [frame for frame in recorded["frames"] if frame["file"] == stop.case.file.name]  # not those of `core`
    opened = OpenedJob(job)
    session = opened.session
    code = opened.code_of_line(stop.breakpoint.file, stop.breakpoint.line)
    session.breakpoints.add(code, stop.condition, stop.breakpoint.thread)
    opened.start()
    view = session.view()
    assert debug_stops.focus_name(view.thread) == recorded["focus"]
    moved = view.stack[0].place.line - frames[0]["line"]  # by edits above the kernel
    places = [(Path(frame.place.file).name, frame.place.line - moved) for frame in view.stack]
    assert places == [(frame["file"], frame["line"]) for frame in frames], name

    comparison = Comparison()
    for level, recorded_frame in enumerate(frames):
        theirs = {(each["name"], each["line"]): each["leaves"] for each in reversed(recorded_frame["variables"])}
        entries = session.variables.locals_of(view.stack[level])
        for variable, value in view.locals(level):
            assert not isinstance(value, DebugError), variable
            line = session.program.declared_at(entries[variable]).line - moved
            comparison.add(variable, leaves_of(variable, value), theirs.pop((variable, line), {}))
        shown = {*entries, LOOP_STATE}
        assert {variable for variable, _ in theirs} <= shown, "cuda-gdb shows a variable that we lack"
    return comparison


def main():
    jobs = debug_jobs({name: STOPS[name].case for name in json.loads(RECORDED.read_text())})
    comparisons = {name: compare(name, job) for name, job in jobs.items()}
    for name, comparison in comparisons.items():
        for variable, (ours, theirs) in comparison.differences.items():
            print(f"{name}: {variable} has {ours}, and in cuda-gdb {theirs}")
    equal = [comparison for comparison in comparisons.values() if not comparison.differences]
    variables = sum(comparison.variables for comparison in comparisons.values())
    different = sum(len(comparison.differences) for comparison in comparisons.values())
    print(f"equal: {len(equal)} of {len(comparisons)} kernels, {variables - different} of {variables} variables")


if __name__ == "__main__":
    main()
