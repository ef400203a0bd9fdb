"""Frames, scopes and variables, as DAP has them: behind numbers that last until the kernel runs again."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from oxide_analyzers.debugger.errors import DebugError
from oxide_analyzers.debugger.inspection import NamedValue, ThreadView
from oxide_analyzers.debugger.values import Value
from oxide_lsp.adapter.connection import Json
from oxide_lsp.render import debug_stops, debug_threads, debug_values

_MAX_UNPAGED_ELEMENTS = 1024


class SelectedFrame(NamedTuple):
    view: ThreadView
    level: int


class Child(NamedTuple):
    name: str
    value: Value | DebugError | str
    """Text stands for itself."""
    expression: str
    """One that has this value in its frame."""


class _Container(NamedTuple):
    children: Callable[[range], list[Child]]
    length: int | None = None
    """Of a list, which a client may ask for in pages."""


class References:
    def __init__(self) -> None:
        self._frames: dict[int, SelectedFrame] = {}
        self._containers: dict[int, _Container] = {}
        self._count = 0

    def forget(self) -> None:
        """No number is used again, so a late request gets an error and never another's value."""
        self._frames = {}
        self._containers = {}

    def stack_frames(self, view: ThreadView) -> list[Json]:
        described = []
        for level, frame in enumerate(view.stack):
            self._count += 1
            self._frames[self._count] = SelectedFrame(view, level)
            place = frame.place
            described.append(
                {
                    "id": self._count,
                    "name": debug_stops.function_name(frame.call.function),
                    "source": source_of(place.file),
                    "line": place.line,
                    "column": max(place.column, 1),
                }
            )
        return described

    def frame(self, number: int) -> SelectedFrame:
        if number not in self._frames:
            raise DebugError("the kernel has run on since that frame was shown")
        return self._frames[number]

    def scopes(self, frame_number: int) -> list[Json]:
        view, level = self.frame(frame_number)
        scopes = [{**self._scope("Locals", view.locals(level)), "presentationHint": "locals"}]
        if statics := view.statics(level):
            scopes.append(self._scope("Shared and static", statics))
        if lines := debug_threads.in_flight_lines(view):
            children = [Child(str(number), line, "") for number, line in enumerate(lines, start=1)]
            reference = self._add(_Container(lambda _: children))
            scopes.append({"name": "In flight", "variablesReference": reference, "expensive": False})
        return scopes

    def variables(self, reference: int, start: int, count: int) -> list[Json]:
        """A `count` of 0 stands for all."""
        container = self._container(reference)
        length = container.length or 0
        indices = range(start, min(start + (count or _MAX_UNPAGED_ELEMENTS), length))
        variables = [
            {"name": child.name, "evaluateName": child.expression, **self.described(child.value, child.expression)}
            for child in container.children(indices)
        ]
        if not count and indices.stop < length:
            hint = f"evaluate a range such as [{indices.stop}..{length}] for the rest"
            variables.append({"name": "...", "value": hint, "variablesReference": 0})
        return variables

    def child(self, reference: int, name: str) -> Child:
        index = name.strip("[]")
        indices = range(int(index), int(index) + 1) if index.isdecimal() else range(0)
        for child in self._container(reference).children(indices):
            if child.name == name:
                return child
        raise DebugError(f"there is no `{name}`")

    def described(self, value: Value | DebugError | str, expression: str, limit: int = debug_values.BRIEF) -> Json:
        """The fields that a variable and the result of an evaluation share."""
        if isinstance(value, str):
            return {"value": value, "variablesReference": 0}
        described: Json = {"value": debug_values.describe(value, limit), "variablesReference": 0}
        if isinstance(value, DebugError):
            return described
        described["type"] = value.type.name
        if length := debug_values.element_count(value):
            elements = _Container(partial(_elements, value, expression), length)
            described |= {"variablesReference": self._add(elements), "indexedVariables": length}
        elif fields := debug_values.fields(value):
            children = [Child(name, field, _field_expression(expression, name)) for name, field in fields]
            described["variablesReference"] = self._add(_Container(lambda _: children))
        return described

    def _scope(self, name: str, variables: list[NamedValue]) -> Json:
        children = [Child(variable.name, variable.value, variable.name) for variable in variables]
        return {"name": name, "variablesReference": self._add(_Container(lambda _: children)), "expensive": False}

    def _add(self, container: _Container) -> int:
        self._count += 1
        self._containers[self._count] = container
        return self._count

    def _container(self, reference: int) -> _Container:
        if reference not in self._containers:
            raise DebugError("the kernel has run on since that value was shown")
        return self._containers[reference]


def source_of(file: str) -> Json:
    return {"name": Path(file).name, "path": str(Path(file))}


def _elements(value: Value, expression: str, indices: range) -> list[Child]:
    return [
        Child(name, element, _operand(expression) + name) for name, element in debug_values.elements(value, indices)
    ]


def _field_expression(expression: str, name: str) -> str:
    return f"*{_operand(expression)}" if name == "*" else f"{_operand(expression)}.{name}"


def _operand(expression: str) -> str:
    """In parentheses, unless it is plainly a path of names, fields and indices."""
    is_path = all(character.isalnum() or character in "_.[]" for character in expression)
    return expression if is_path else f"({expression})"
