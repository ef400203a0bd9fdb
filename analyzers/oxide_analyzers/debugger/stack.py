"""The call stack of a thread as the user wrote it, and the variables of each call."""

import re
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from oxide_analyzers.debugger import locations, value_types
from oxide_analyzers.debugger.errors import DebugError
from oxide_analyzers.debugger.memory import ThreadGroup
from oxide_analyzers.debugger.program import DebugProgram, SourceCall, path_of
from oxide_analyzers.debugger.sources import SourcePlace
from oxide_analyzers.debugger.statics import StaticVariable, statics_of
from oxide_analyzers.debugger.value_types import RecordType, SliceType
from oxide_analyzers.debugger.values import Value
from oxide_analyzers.emulator.frames import ProgramPoint
from oxide_analyzers.ptx.datatypes import Array
from oxide_analyzers.ptx.dwarf import DebugEntry, DwarfAttribute, DwarfTag

_FIELD_SEPARATOR = re.compile(r"(?<=[^_])__(?=[^_])")
_INNERMOST_BRACKETS = re.compile(r"<[^<>]*>|\([^()]*\)|\[[^\[\]]*\]")


@dataclass(frozen=True, slots=True)
class StackFrame:
    """One call of a function of the user's. Those of libraries have no frame."""

    call: SourceCall
    point: ProgramPoint
    """The instruction that it is at, which for an outer frame is a call."""

    @property
    def place(self) -> SourcePlace:
        return self.call.place

    @property
    def activation(self) -> Hashable:
        """The same for all threads that are in this call by the same calls, and in every replay."""
        call_sites = []
        caller = self.point.frame.caller
        while caller is not None:
            call_sites.append(caller.instruction.start)
            caller = caller.frame.caller
        return self.call.function, *call_sites


def stack_at(program: DebugProgram, point: ProgramPoint | None) -> list[StackFrame]:
    """From the innermost frame."""
    frames = []
    while point is not None:
        frames += [StackFrame(call, point) for call in reversed(program.facts(point.instruction).calls)]
        point = point.frame.caller
    return frames


class Variables:
    """Looks up the names of one launch."""

    def __init__(self, program: DebugProgram, arguments: Mapping[str, Array]) -> None:
        self.program = program
        self._arguments = arguments
        """The values that the launch was given, which have the types of its buffers."""

    @cached_property
    def _statics(self) -> list[StaticVariable]:
        return statics_of(self.program)

    def locals_of(self, frame: StackFrame) -> dict[str, DebugEntry]:
        """Its parameters and the variables that are in scope, in the order of their declaration."""
        call = frame.call
        variables = {_written_name(each, call.function): each for each in _variables_in(call.function)}
        in_blocks = [each for block in call.blocks for each in _variables_in(block)]
        for variable in sorted(in_blocks, key=lambda each: self.program.declared_at(each).line):
            name = variable.declaration.name
            if self.program.sources.is_in_scope(name, self.program.declared_at(variable), call.place):
                variables.pop(name, None)
                variables[name] = variable
        return variables

    def value_of(self, variable: DebugEntry, frame: StackFrame, threads: ThreadGroup) -> Value:
        value_type = value_types.type_of(variable.declaration.type)
        if (bits := variable.values.get(DwarfAttribute.CONST_VALUE)) is not None:
            return locations.constant(bits, value_type, threads)
        for expression, valid_in in variable.locations:
            if valid_in is None or self.program.covers(valid_in, frame.point.position):
                if slice_type := _captured_slice(variable, frame.call.function):
                    return locations.located(expression[:-1], slice_type, frame.point.frame, threads)
                return locations.located(expression, value_type, frame.point.frame, threads)
        if value_type.size == 0:
            return locations.constant(0, value_type, threads)
        raise DebugError(locations.NOT_KEPT)

    def statics_seen_from(self, frame: StackFrame | None) -> dict[str, StaticVariable]:
        function = path_of(frame.call.function) if frame else ()
        return {static.name: static for static in sorted(self._statics, key=lambda each: each.nearness(function))}

    def value_of_static(self, static: StaticVariable, threads: ThreadGroup) -> Value:
        region = threads.region_called(static.symbol)
        if region is None:
            raise DebugError("no thread has yet called the function that uses it")
        return Value(static.type, threads, threads.each(region.generic_address))

    def lookup(self, name: str, frame: StackFrame | None, threads: ThreadGroup) -> Value | None:
        """A local, else a static, else one of the launch's buffers, which can be named from any frame."""
        if frame is not None and (variable := self.locals_of(frame).get(name)):
            return self.value_of(variable, frame, threads)
        if static := self.statics_seen_from(frame).get(name):
            return self.value_of_static(static, threads)
        return self.buffer(name, threads)

    def buffer(self, name: str, threads: ThreadGroup) -> Value | None:
        region = threads.state.buffers.get(name)
        given = self._arguments.get(name)
        if region is None or given is None:
            return None
        slice_type = value_types.slice_of(value_types.type_of_dtype(given.dtype))
        return Value.of(slice_type, threads, threads.each(region.generic_address), np.array([given.size], np.uint64))

    def generic_constant(self, name: str, frame: StackFrame) -> str | None:
        """The argument for a `const` parameter. The function's name in the debug information lists them."""
        function = frame.call.function.declaration
        _, _, arguments = function.name.removesuffix(">").partition("<")
        while _INNERMOST_BRACKETS.search(arguments):
            arguments = _INNERMOST_BRACKETS.sub("", arguments)
        parameters = self.program.sources.constant_parameters(frame.place)
        by_name = dict(zip(parameters, arguments.split(","), strict=False))
        return by_name.get(name) or None


def _is_capture(variable: DebugEntry, function: DebugEntry) -> bool:
    is_closure = function.declaration.name.startswith("{closure#")
    return is_closure and variable.parent is function and variable.tag == DwarfTag.VARIABLE


def _written_name(variable: DebugEntry, function: DebugEntry) -> str:
    """A closure may capture just a field, such as `point.x`, which rustc calls `point__x`."""
    name = variable.declaration.name
    return _FIELD_SEPARATOR.sub(".", name) if _is_capture(variable, function) else name


def _captured_slice(variable: DebugEntry, function: DebugEntry) -> SliceType | None:
    """The type of a slice that a closure has borrowed.

    rustc describes the variable as one element, whose location ends by following the slice's pointer.
    """
    closure = function.declaration
    if not _is_capture(variable, function) or closure.parent is None:
        return None
    environment_name = closure.name.replace("{closure#", "{closure_env#", 1)
    for sibling in closure.parent.children:
        environment = value_types.type_of(sibling) if sibling.name == environment_name else None
        for member in environment.members if isinstance(environment, RecordType) else ():
            if member.name == f"_ref__{variable.declaration.name}" and isinstance(member.type, SliceType):
                return member.type
    return None


def _variables_in(scope: DebugEntry) -> list[DebugEntry]:
    return [each for each in scope.children_with(DwarfTag.PARAMETER, DwarfTag.VARIABLE) if each.declaration.name]
