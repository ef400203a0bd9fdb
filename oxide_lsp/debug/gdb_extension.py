"""Runs inside cuda-gdb, whose Python may be as old as 3.8.

It shows slices as their elements, says why a breakpoint never bound, and keeps DAP mode on the GPU.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from typing import Any

import gdb

_SLICE = re.compile(r"&(?:mut )?\[.*\]$|cuda_device::disjoint::DisjointSlice<")
_MAX_CHILDREN = 1024
_ELSEWHERE = "it is not in `{}` or in code that it calls, and no host code runs here"


class Slice:
    def __init__(self, value: Any) -> None:
        fields = [value[field] for field in value.type.fields()]
        self._start, self._length = fields[0], int(fields[1])

    def to_string(self) -> str:
        return f"{self._length} × {self._start.type.target()}"

    def children(self) -> Iterator[tuple[str, Any]]:
        return ((f"[{i}]", (self._start + i).dereference()) for i in range(min(self._length, _MAX_CHILDREN)))

    def display_hint(self) -> str:
        return "array"


def _printer(value: Any) -> Slice | None:
    return Slice(value) if value.type.code == gdb.TYPE_CODE_STRUCT and _SLICE.match(value.type.name or "") else None


class Breakpoints:
    def __init__(self, kernel: str | None, device_code: list[tuple[str, int, int]]) -> None:
        self._kernel, self._device_code = kernel, device_code
        self._bound: set[int] = set()
        self._told: set[int] = set()
        gdb.events.breakpoint_created.connect(self._note)
        gdb.events.breakpoint_modified.connect(self._note)
        gdb.events.stop.connect(self._stopped)
        gdb.events.exited.connect(self._ended)

    def _note(self, one: Any) -> None:
        """Until a kernel is loaded, gdb moves a breakpoint in it down to the next line of host code."""
        asked = re.fullmatch(r"(?:-source )?['\"]?(.*?)['\"]?(?: -line |:)(\d+)", one.location or "")
        is_in_kernel = asked is not None and self._is_device_code(asked[1], int(asked[2]))
        for place in one.locations:
            if not (is_in_kernel and place.source and not self._is_device_code(place.fullname, place.source[1])):
                self._bound.add(one.number)
            elif place.enabled:
                place.enabled = False

    def _is_device_code(self, file: str, line: int) -> bool:
        return any(path.endswith(file) and first <= line <= last for path, first, last in self._device_code)

    def _stopped(self, event: Any) -> None:
        if self._kernel and _focus():  # the only kernel is loaded, so nothing more can bind
            self._tell(_ELSEWHERE.format(self._kernel))

    def _ended(self, event: Any) -> None:
        if getattr(event, "exit_code", 1) != 0 and not self._bound:
            self._tell("the program failed before it loaded a kernel")
        elif self._kernel:
            self._tell(_ELSEWHERE.format(self._kernel))
        else:
            self._tell("no code was made for that line, or the program never loaded the kernel that has it")
        for one in gdb.breakpoints():
            if one.temporary and one.number in self._bound and not one.hit_count:
                _say(f"{'that thread never came' if one.condition else 'no thread came'} to {one.location}")

    def _tell(self, cause: str) -> None:
        for one in gdb.breakpoints():
            if one.location and one.number not in self._bound | self._told:
                self._told.add(one.number)
                _say(f"the breakpoint at {one.location} never bound: {cause}")


def _say(message: str) -> None:
    text = "oxide-lsp: " + re.sub(r"-source ['\"]?(.*?)['\"]? -line (\d+)", r"\1:\2", message) + "\n"
    if "gdb.dap" in sys.modules:
        sys.modules["gdb.dap.server"].send_event("output", {"category": "important", "output": text})
    else:
        print(text, end="")


def _focus() -> str | None:
    """Such as `block (0,0,0), thread (3,0,0)`."""
    try:
        found = gdb.execute("cuda block thread", to_string=True).strip()
    except gdb.error:
        return None
    return found if found.startswith("block") else None


def _follow_the_gpu() -> None:
    """DAP mode knows only host threads, and selecting one leaves the GPU. So the current one stands for the focus."""
    modules = {name.rpartition(".")[2]: module for name, module in sys.modules.items() if name.startswith("gdb.dap.")}
    select, commands = modules["state"].set_thread, modules["server"]._commands
    on_gdb = modules["server"].send_gdb_with_response
    list_threads, evaluate = commands["threads"], commands["evaluate"]

    def set_thread(number: int) -> None:
        if not _focus():
            select(number)

    def threads(**arguments: Any) -> Any:
        listed = list_threads(**arguments)
        focus = on_gdb(_focus)
        return (
            {"threads": [{"id": on_gdb(lambda: gdb.selected_thread().global_num), "name": focus}]} if focus else listed
        )

    def refresh() -> None:
        modules["frames"]._clear_frame_ids(None)
        modules["scopes"].clear_scopes(None)
        stopped = {"reason": "goto", "threadId": gdb.selected_thread().global_num, "allThreadsStopped": True}
        modules["server"].send_event("stopped", stopped)

    def evaluated(**arguments: Any) -> Any:
        before = on_gdb(_focus) if arguments.get("context") == "repl" else None
        result = evaluate(**arguments)
        if before and on_gdb(_focus) != before:
            on_gdb(refresh)
        return result

    for module in (module for module in modules.values() if hasattr(module, "set_thread")):
        module.set_thread = set_thread  # type: ignore[attr-defined]
    commands.update(threads=threads, evaluate=evaluated)
    # What is said of breakpoints at the end must come before a client is told that the session is over.
    gdb.events.exited.disconnect(modules["events"]._on_exit)
    gdb.events.exited.connect(modules["events"]._on_exit)


def start(kernel: str | None, device_code: list[tuple[str, int, int]]) -> None:
    gdb.pretty_printers.append(_printer)
    Breakpoints(kernel, device_code)
    if "gdb.dap" in sys.modules:
        _follow_the_gpu()
