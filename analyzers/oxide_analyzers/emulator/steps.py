"""Turn an instruction that does not move or hold threads into a function of the lanes that run it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from oxide_analyzers.emulator import atomics, mbarriers
from oxide_analyzers.emulator.frames import CARRY, Frame
from oxide_analyzers.emulator.memory import SHARED_WINDOW, WINDOWS, Memory, Request, is_shared
from oxide_analyzers.emulator.races import Clocks
from oxide_analyzers.ptx import float_meanings, meanings  # noqa: F401  (it adds its rows)
from oxide_analyzers.ptx.floats import Array
from oxide_analyzers.ptx.meanings import Form, dtype
from oxide_analyzers.ptx.parser import Instruction

Step = Callable[[Array], None]

_SPACES = ("global", "shared", "shared::cta", "local", "const", "param", "param::entry", "param::func")
STRONG = ("volatile", "relaxed", "acquire", "release", "acq_rel")
_ACCESS = (
    *_SPACES,
    *STRONG,
    "cta",
    "gpu",
    "sys",
    "weak",
    "nc",
    "ca",
    "cg",
    "cs",
    "lu",
    "cv",
    "wb",
    "wt",
    "v2",
    "v4",
    "v8",
)


@dataclass(frozen=True, slots=True)
class Context:
    frame: Frame
    memory: Memory
    clocks: Clocks
    first_block: int

    def mark(self, clock: Array, lanes: Array) -> None:
        clock[self.first_block + lanes // self.clocks.threads] = self.clocks.now


def step(context: Context, one: Instruction) -> Step | None:
    """None for an instruction that is not known."""
    form, frame = meanings.form_of(one), context.frame
    if found := meanings.meaning(one):
        readers = [frame.reader(operand, kind) for operand, kind in zip(one.operands[1:], found.sources, strict=False)]
        if len(one.operands) != len(found.sources) + 1 or "|" in one.operands[0]:
            return None
        return lambda lanes: frame.write(one.operands[0], lanes, found.compute(*(read(lanes) for read in readers)))
    builder = _BUILDERS.get(one.opcode)
    return builder(context, one, form) if builder else None


def _window(form: Form) -> int:
    return sum(WINDOWS.get(word.partition("::")[0], 0) for word in form.words)


def _access(context: Context, one: Instruction, form: Form) -> Step | None:
    if not (form.types and form.only(*_ACCESS)):
        return None
    frame = context.frame
    is_store = one.opcode == "st"
    kind = dtype(form.kind)
    is_strong = not set(form.words).isdisjoint(STRONG)
    place, listed = one.operands[:2] if is_store else one.operands[1::-1]
    names = listed[1:-1].split(",") if any(word[0] == "v" and word[1:].isdigit() for word in form.words) else [listed]
    address = frame.address(place, _window(form))
    values = [frame.reader(name, form.kind) for name in names if is_store]

    def run(lanes: Array) -> None:
        base = address(lanes)
        for index, name in enumerate(names):
            request = Request(base + np.uint64(index * kind.itemsize), lanes, kind, one.line, is_strong)
            if is_store:
                context.memory.store(request, values[index](lanes))
            else:
                frame.write(name, lanes, context.memory.load(request))
        if "release" in form.words or (is_strong and not is_store):
            context.mark(context.clocks.release if is_store else context.clocks.acquire, lanes)

    return run


def _atomic(context: Context, one: Instruction, form: Form) -> Step | None:
    operation = next((word for word in form.words if word in atomics.OPERATIONS), None)
    if operation is None or not form.types or not form.only(*_ACCESS[:-3], operation, "noftz"):
        return None
    frame, (result, place, *given) = context.frame, one.operands if one.opcode == "atom" else ("_", *one.operands)
    address = frame.address(place, _window(form))
    readers = [frame.reader(operand, form.kind) for operand in given]

    def run(lanes: Array) -> None:
        operands = [np.broadcast_to(read(lanes), lanes.shape) for read in readers]
        before = np.zeros(len(lanes), dtype(form.kind))
        request = Request(np.broadcast_to(address(lanes), lanes.shape), lanes, before.dtype, one.line, is_atomic=True)

        def change(held: Array, indices: Array, positions: Array | slice) -> None:
            own = [one[positions] for one in operands]
            flushes = form.kind == "f32" and not is_shared(request.addresses)[positions].any()
            before[positions] = atomics.apply(operation, form.kind, held, indices, own, flushes)

        context.memory.update(request, change)
        frame.write(result, lanes, before)
        context.mark(context.clocks.acquire, lanes)
        if "release" in form.words or "acq_rel" in form.words:
            context.mark(context.clocks.release, lanes)

    return run


def _mbarrier(context: Context, one: Instruction, form: Form) -> Step | None:
    action, frame = form.words[0], context.frame
    if action not in (*mbarriers.CHANGES, *mbarriers.WAITS) or not form.only(
        action, *STRONG, "parity", "cta", "shared", "shared::cta"
    ):
        return None
    result, place, *given = one.operands if one.operands[0][0] != "[" else ("_", *one.operands)
    address, read = frame.address(place, _window(form)), frame.reader(given[0] if given else "1", "u32")

    def run(lanes: Array) -> None:
        request = Request(address(lanes), lanes, dtype("u64"), one.line, is_atomic=True)
        operand, found = np.broadcast_to(read(lanes).astype(np.uint64), lanes.shape), np.zeros(len(lanes), np.uint64)

        def change(held: Array, indices: Array, positions: Array | slice) -> None:
            found[positions] = mbarriers.CHANGES[action](held, indices, operand[positions])

        if action in mbarriers.WAITS:
            found = mbarriers.has_passed(context.memory.load(request), operand)
            context.mark(context.clocks.acquire, lanes[found])
        else:
            context.memory.update(request, change, reads=action == "arrive")
            context.mark(context.clocks.release, lanes)
        frame.write(result, lanes, found)

    return run


def _convert_address(context: Context, one: Instruction, form: Form) -> Step | None:
    read, window = context.frame.reader(one.operands[1], "u64"), np.uint64(_window(form))
    if not form.only("to", *_SPACES):
        return None
    return lambda lanes: context.frame.write(
        one.operands[0], lanes, read(lanes) - window if "to" in form.words else read(lanes) + window
    )


def _with_carry(context: Context, one: Instruction, form: Form) -> Step | None:
    """The parts of a sum that is wider than a register."""
    if not (form.types and meanings.is_integer(form.kind) and form.only("cc", "lo", "hi")):
        return None
    frame, unsigned = context.frame, f"u{form.kind[1:]}"
    readers = [frame.reader(operand, form.kind) for operand in one.operands[1:]]
    is_sub = one.opcode.startswith("sub")
    carried = frame.reader(CARRY if one.opcode.endswith("c") else str(int(is_sub)), unsigned)

    def run(lanes: Array) -> None:
        *first, b = (read(lanes) for read in readers)
        a = first[0] if len(first) == 1 else meanings.high_half(*first) if "hi" in form.words else first[0] * first[1]
        a, b, carry = a.view(dtype(unsigned)), (~b if is_sub else b).view(dtype(unsigned)), carried(lanes)
        frame.write(one.operands[0], lanes, a + b + carry)
        if "cc" in form.words:
            frame.write(CARRY, lanes, (a + b < a) | (a + b + carry < carry))

    return run


def _copy(context: Context, one: Instruction, form: Form) -> Step | None:
    """It is done at once, so a read that comes before its wait is not found."""
    if form.words in (("async", "commit_group"), ("async", "wait_group"), ("async", "wait_all")):
        return lambda lanes: None
    if not form.only("async", "ca", "cg", "shared", "global") or len(one.operands) != 3:
        return None
    to, source = context.frame.address(one.operands[0], SHARED_WINDOW), context.frame.address(one.operands[1], 0)

    def run(lanes: Array) -> None:
        for offset in map(np.uint64, range(0, int(one.operands[2]), 4)):
            words = context.memory.load(Request(source(lanes) + offset, lanes, dtype("u32"), one.line))
            context.memory.store(Request(to(lanes) + offset, lanes, dtype("u32"), one.line), words)

    return run


_BUILDERS: dict[str, Callable[[Context, Instruction, Form], Step | None]] = {
    **dict.fromkeys(("ld", "ldu", "st"), _access),
    **dict.fromkeys(("atom", "red"), _atomic),
    **dict.fromkeys(("add", "addc", "sub", "subc", "mad", "madc"), _with_carry),
    **dict.fromkeys(
        ("fence", "membar"), lambda context, one, form: lambda lanes: context.mark(context.clocks.release, lanes)
    ),
    **dict.fromkeys(("nanosleep", "pmevent", "prefetch"), lambda context, one, form: lambda lanes: None),
    "cvta": _convert_address,
    "cp": _copy,
    "mbarrier": _mbarrier,
}
