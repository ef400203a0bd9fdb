"""The breakpoints that the client has set. It sends each file's list whole, and that of the watched memory too."""

from collections import defaultdict

from oxide_analyzers.debugger import breakpoints
from oxide_analyzers.debugger.errors import DebugError
from oxide_analyzers.debugger.stops import WatchedMemory
from oxide_analyzers.debugger.values import Value
from oxide_lsp.adapter.connection import Json
from oxide_lsp.debug.emulator_session import OpenedJob


class ClientBreakpoints:
    def __init__(self, opened: OpenedJob) -> None:
        self._opened = opened
        self._breakpoints = opened.session.breakpoints
        self._numbers_by_file: dict[str, list[int]] = defaultdict(list)
        self._watchpoint_numbers: list[int] = []
        self._watchable: dict[str, WatchedMemory] = {}
        """By the ids that the client was given."""

    def set_in_file(self, file: str, wanted: list[Json]) -> list[Json]:
        earlier = self._numbers_by_file.pop(file, [])
        answers = [self._add(file, each) for each in wanted]
        for number in earlier:
            self._breakpoints.remove(number)
        return answers

    def offer(self, expression: str, value: Value | DebugError | str) -> Json:
        """Whether and how a value can be watched."""
        if not isinstance(value, Value):
            return {"dataId": None, "description": str(value)}
        try:
            memory = breakpoints.memory_of(expression, value)
        except DebugError as error:
            return {"dataId": None, "description": str(error)}
        data_id = f"{memory.address:x}+{memory.type.size}@{memory.thread_numbers.start}"
        self._watchable[data_id] = memory
        return {"dataId": data_id, "description": expression, "accessTypes": ["write"], "canPersist": False}

    def set_on_memory(self, wanted: list[Json]) -> list[Json]:
        earlier, self._watchpoint_numbers = self._watchpoint_numbers, []
        answers = [self._watch(each) for each in wanted]
        for number in earlier:
            self._breakpoints.remove(number)
        return answers

    def _add(self, file: str, wanted: Json) -> Json:
        try:
            added = self._breakpoints.add(self._opened.code_of_line(file, wanted["line"]), wanted.get("condition"))
        except DebugError as error:
            return {"verified": False, "message": str(error), "line": wanted["line"]}
        self._numbers_by_file[file].append(added.number)
        return {"id": added.number, "verified": True, "line": added.code.place.line}

    def _watch(self, wanted: Json) -> Json:
        if wanted["dataId"] not in self._watchable:
            return {"verified": False, "message": "it is from an earlier session; set it again"}
        try:
            added = self._breakpoints.watch(self._watchable[wanted["dataId"]], wanted.get("condition"))
        except DebugError as error:
            return {"verified": False, "message": str(error)}
        self._watchpoint_numbers.append(added.number)
        return {"id": added.number, "verified": True}
