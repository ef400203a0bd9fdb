"""One instruction that does not jump, on a state."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from oxide_analyzers.emulator.frames import literal
from oxide_analyzers.prover import terms, words
from oxide_analyzers.prover.memory import Memory, Use
from oxide_analyzers.prover.state import EPOCH, WARP_EPOCH, Atomicity, Split, State
from oxide_analyzers.prover.task import UnmodelledError
from oxide_analyzers.prover.terms import TRUE, Term, Trait
from oxide_analyzers.prover.words import Words
from oxide_analyzers.prover.world import World
from oxide_analyzers.ptx import meanings, parser
from oxide_analyzers.ptx.meanings import Form
from oxide_analyzers.ptx.parser import Function, Instruction

_ADDRESS = re.compile(r"\[([^\]+-]+)(?:\+?(-?\w+))?\]")
_SPACES = ("global", "shared", "local", "const", "param")
_ORDERED = {"relaxed", "acquire", "release", "acq_rel"}
# These only set registers, so any result covers them. The first kind depends on its operands alone.
_FUNCTIONS = set("set slct prmt lop3 shf sad dp2a dp4a mul24 mad24 szext bmsk fns isspacep tex tld4 txq suq".split())
_FUNCTIONS |= set("bfind cvt min max add sub mad fma abs neg".split())
_OPAQUE = set("addc subc madc shfl vote match redux activemask elect mma movmatrix createpolicy".split())
_IDLE = set("fence membar nanosleep pmevent prefetch prefetchu brkpt setmaxnreg griddepcontrol".split())


@dataclass(eq=False)
class Frame:
    function: Function
    prefix: str
    variables: dict[str, Term]
    """The address of each."""


class Stepper:
    def __init__(self, world: World, words_: Words, memory: Memory) -> None:
        self.world, self.words, self.memory = world, words_, memory

    def read(self, frame: Frame, state: State, operand: str, kind: str) -> Term:
        if (held := state.values.get(frame.prefix + operand)) is not None:
            return held
        if operand[0] == "!":
            return words.flag(terms.equal(self.read(frame, state, operand[1:], kind), 0))
        if operand[0] == "{":
            names = operand[1:-1].split(",")
            part = f"u{words.bits_of(kind) // len(names)}"
            values = (self.words.read(self.read(frame, state, name, part), part) for name in names)
            return sum((value * 2 ** (at * words.bits_of(part)) for at, value in enumerate(values)), terms.ZERO)
        if (number := literal(operand, kind)) is not None:
            return terms.const(int(number != 0)) if kind == "pred" else words.reduced(terms.const(number), 64)
        if operand in self.world.module.functions:
            return self.world.functions.setdefault(operand, terms.const(2**50 + 16 * len(self.world.functions)))
        name, _, offset = operand.partition("+")
        if name in frame.variables or name in self.world.module.variables:
            base = frame.variables.get(name) or self.world.address_of(self.world.module.variables[name])
            return base + int(offset or 0)
        # A register that was never set, a clock, or the like.
        return self.world.special(operand) or self.words.unknown(self.memory.leaves, kind)

    def write(self, frame: Frame, state: State, operand: str, value: Term, kind: str) -> None:
        if operand[0] == "{":
            names = operand[1:-1].split(",")
            bits = words.bits_of(kind) // len(names)
            for at, name in enumerate(names):
                self.write(frame, state, name, terms.divided(value, 2 ** (at * bits)), f"u{bits}")
        elif operand != "_":
            is_widened = words.bits_of(frame.function.type_of(operand) or kind) > words.bits_of(kind)
            state.values[frame.prefix + operand] = self.words.read(value, kind) if is_widened else value

    def step(self, frame: Frame, state: State, one: Instruction) -> None:
        form, meaning = meanings.form_of(one), meanings.meaning(one)
        if meaning is not None and "|" not in one.operands[0] and len(one.operands) == len(meaning.sources) + 1:
            given = [self.read(frame, state, *pair) for pair in zip(one.operands[1:], meaning.sources, strict=True)]
            if (value := self.words.compute(one, form, given)) is not None:
                return self.write(frame, state, one.operands[0], value, words.result_type(form))
        if one.opcode in _HANDLERS and _HANDLERS[one.opcode](self, frame, state, one, form):
            return None
        if one.opcode in _FUNCTIONS | _OPAQUE or meaning is not None:
            return self._havoc(frame, state, one)
        if one.opcode not in _IDLE:
            raise UnmodelledError(f"`{one.name}` is not modelled", one.line)
        return None

    def _havoc(self, frame: Frame, state: State, one: Instruction, leaves: frozenset[Term] | None = None) -> None:
        names = (name for operand in one.operands[1:] for name in parser.names_in(operand))
        given = [value for name in names if (value := state.values.get(frame.prefix + name))]
        if leaves is None:
            leaves = (
                self.memory.leaves if one.opcode in _OPAQUE else frozenset[Term]().union(*(v.leaves for v in given))
            )
        for name in parser.names_in(one.operands[0]):
            kind = frame.function.type_of(name) or "u64"
            state.values[frame.prefix + name] = self.words.unknown(leaves, kind, Trait.DATA)

    def _use(self, frame: Frame, state: State, one: Instruction, form: Form, operand: str) -> Use:
        match, spaces = _ADDRESS.fullmatch(operand), [word.partition("::")[0] for word in form.words]
        if match is None or "shared::cluster" in form.words or ("async" in form.words[:1] and one.opcode != "cp"):
            raise UnmodelledError(f"`{one.name}` is not modelled", one.line)
        address = self.read(frame, state, match[1], "u64") + int(match[2] or "0", 0)
        is_atomic = one.opcode in ("atom", "red", "mbarrier") or not _ORDERED.isdisjoint(form.words)
        scope = Atomicity.BLOCK if {"cta", "cluster"} & set(form.words) else Atomicity.GRID
        space = next((space for space in spaces if space in _SPACES), None)
        return Use(
            one.line,
            address,
            form.kind if form.types else "u8",
            space,
            scope if is_atomic else Atomicity.NONE,
            "volatile" in form.words,
        )

    def _access(self, frame: Frame, state: State, one: Instruction, form: Form) -> bool:
        place, listed = one.operands[:2] if one.opcode == "st" else one.operands[1::-1]
        use, is_vector = self._use(frame, state, one, form, place), any(re.fullmatch(r"v\d", w) for w in form.words)
        for at, name in enumerate(listed[1:-1].split(",") if is_vector else [listed]):
            part = replace(use, address=use.address + at * parser.type_bytes(use.kind))
            if one.opcode == "st":
                self.memory.store(state, part, self.read(frame, state, name, use.kind))
            else:
                self.write(frame, state, name, self.memory.load(state, part), use.kind)
        return bool(form.types)

    def _atomic(self, frame: Frame, state: State, one: Instruction, form: Form) -> bool:
        has_result = one.operands[0][0] != "["
        self.memory.store(state, self._use(frame, state, one, form, one.operands[has_result]), None)
        if has_result:
            self._havoc(frame, state, one, self.memory.leaves)
        return not any(re.fullmatch(r"v\d", word) for word in form.words)

    def _barrier(self, frame: Frame, state: State, one: Instruction, form: Form) -> bool:
        if "warp" in form.words:
            is_whole = self.words.read(self.read(frame, state, one.operands[0], "u32"), "u32").value == 2**32 - 1
            state.values[WARP_EPOCH] += int(is_whole)
            return True
        is_vote, name = "red" in form.words, one.operands["red" in form.words] if one.operands else "0"
        if "cluster" in form.words and "arrive" in form.words:
            return True
        is_plain = {"sync", "red", "wait"} & set(form.words) and len(one.operands) <= 1 + 2 * is_vote
        if not is_plain or self.read(frame, state, name, "u32").value is None:
            return False
        if "cluster" in form.words:  # what lies between its halves is not ordered
            before = frame.function.instructions[frame.function.instructions.index(one) - 1]
            if before.modifiers[:2] != ("cluster", "arrive") or "relaxed" in before.modifiers:
                return False
        self.memory.events.append(Split(one.line, state.guard, TRUE, state.known))
        state.values[EPOCH] += 1
        if is_vote:
            self._havoc(frame, state, one, self.memory.leaves - set(self.world.thread_ids))
        return True

    def _same_address(self, frame: Frame, state: State, one: Instruction, form: Form) -> bool:
        value = self.read(frame, state, one.operands[1], "u64")
        if "global" in form.words and value.op == "variable" and value.traits & Trait.POINTER:
            self.world.region_of(value)
        self.write(frame, state, one.operands[0], value, form.kind)
        return True


_HANDLERS: dict[str, Callable[[Stepper, Frame, State, Instruction, Form], bool]] = {
    **dict.fromkeys(("ld", "ldu", "st"), Stepper._access),
    **dict.fromkeys(("atom", "red", "mbarrier"), Stepper._atomic),
    **dict.fromkeys(("bar", "barrier"), Stepper._barrier),
    "cvta": Stepper._same_address,
}
