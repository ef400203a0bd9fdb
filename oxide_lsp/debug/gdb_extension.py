"""Runs inside cuda-gdb, whose Python may be as old as 3.8. Nothing of ours imports it, and it imports nothing of ours.

It shows slices as their elements, says why a breakpoint never bound, and keeps DAP mode on the GPU.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from typing import Any

import gdb

_SLICE_TYPE = re.compile(r"&(?:mut )?\[.*\]$|cuda_device::disjoint::DisjointSlice<")
_MAX_SHOWN_ELEMENTS = 1024
# Either `FILE:LINE` or `-source FILE -line LINE`, where the file may be quoted.
_LINE_LOCATION = re.compile(r"(?:-source )?['\"]?(?P<file>.*?)['\"]?(?: -line |:)(?P<line>\d+)")
_EXPLICIT_LOCATION = re.compile(r"-source ['\"]?(.*?)['\"]? -line (\d+)")


def start(kernel: str | None, device_code: list[tuple[str, int, int]]) -> None:
    """`DebugSession` has gdb call this, with its fields of the same names."""
    gdb.pretty_printers.append(_find_printer)
    BreakpointWatcher(kernel, device_code)
    if _is_dap_mode():
        GpuFocusForDap().install()


def _is_dap_mode() -> bool:
    return "gdb.dap" in sys.modules


def _gpu_focus() -> str | None:
    """The GPU thread in focus, such as `block (0,0,0), thread (3,0,0)`. None while the focus is on the host."""
    try:
        answer = gdb.execute("cuda block thread", to_string=True).strip()
    except gdb.error:
        return None
    return answer if answer.startswith("block") else None


# Slices


class SlicePrinter:
    """A pretty-printer for a struct that starts with a pointer and a length."""

    def __init__(self, value: Any) -> None:
        fields = [value[field] for field in value.type.fields()]
        self._pointer = fields[0]
        self._length = int(fields[1])

    def to_string(self) -> str:
        return f"{self._length} × {self._pointer.type.target()}"

    def children(self) -> Iterator[tuple[str, Any]]:
        for index in range(min(self._length, _MAX_SHOWN_ELEMENTS)):
            yield f"[{index}]", (self._pointer + index).dereference()

    def display_hint(self) -> str:
        return "array"


def _find_printer(value: Any) -> SlicePrinter | None:
    if value.type.code == gdb.TYPE_CODE_STRUCT and _SLICE_TYPE.match(value.type.name or ""):
        return SlicePrinter(value)
    return None


# Breakpoints


class BreakpointWatcher:
    """Keeps breakpoints in kernels off host code, and explains those that never bind or are never hit."""

    def __init__(self, kernel: str | None, device_code: list[tuple[str, int, int]]) -> None:
        self._kernel = kernel
        self._device_code = device_code
        # These two hold the numbers of breakpoints.
        self._bound: set[int] = set()
        self._explained: set[int] = set()
        gdb.events.breakpoint_created.connect(self._on_change)
        gdb.events.breakpoint_modified.connect(self._on_change)
        gdb.events.stop.connect(self._on_stop)
        gdb.events.exited.connect(self._on_exit)

    def _on_change(self, breakpoint: Any) -> None:
        """Until a kernel is loaded, gdb moves a breakpoint in it down to the next line of host code. Disable that."""
        asked = _LINE_LOCATION.fullmatch(breakpoint.location or "")
        is_asked_in_kernel = asked is not None and self._is_device_code(asked["file"], int(asked["line"]))
        for location in breakpoint.locations:
            is_misplaced = is_asked_in_kernel and self._is_host_location(location)
            if not is_misplaced:
                self._bound.add(breakpoint.number)
            elif location.enabled:
                location.enabled = False

    def _is_host_location(self, location: Any) -> bool:
        if not location.source:
            return False
        _, line = location.source
        return not self._is_device_code(location.fullname, line)

    def _is_device_code(self, file: str, line: int) -> bool:
        return any(path.endswith(file) and first <= line <= last for path, first, last in self._device_code)

    def _on_stop(self, event: Any) -> None:
        if self._kernel and _gpu_focus():  # the only kernel is loaded, so nothing more can bind
            self._explain_unbound(self._usual_cause())

    def _on_exit(self, event: Any) -> None:
        has_failed = getattr(event, "exit_code", 1) != 0  # a program that a signal ended has no exit code
        if has_failed and not self._bound:
            self._explain_unbound("the program failed before it loaded a kernel")
        else:
            self._explain_unbound(self._usual_cause())
        for breakpoint in gdb.breakpoints():
            if breakpoint.temporary and breakpoint.number in self._bound and not breakpoint.hit_count:
                outcome = "that thread never reached" if breakpoint.condition else "no thread reached"
                _tell_user(f"{outcome} {breakpoint.location}")

    def _usual_cause(self) -> str:
        if self._kernel:
            return f"it is not in `{self._kernel}` or in code that it calls, and no host code runs here"
        return "no code was made for that line, or the program never loaded the kernel that has it"

    def _explain_unbound(self, cause: str) -> None:
        for breakpoint in gdb.breakpoints():
            if breakpoint.location and breakpoint.number not in self._bound | self._explained:
                self._explained.add(breakpoint.number)
                _tell_user(f"the breakpoint at {breakpoint.location} never bound: {cause}")


def _tell_user(message: str) -> None:
    readable = _EXPLICIT_LOCATION.sub(r"\1:\2", message)
    text = f"oxide-lsp: {readable}\n"
    if _is_dap_mode():
        _dap_module("server").send_event("output", {"category": "important", "output": text})
    else:
        print(text, end="")


# DAP mode


def _dap_module(name: str) -> Any:
    return sys.modules[f"gdb.dap.{name}"]


class GpuFocusForDap:
    """Patches gdb's DAP mode, which knows only host threads, and leaves the GPU whenever a client selects one.

    With this, the current host thread stands for the GPU thread in focus.
    """

    def __init__(self) -> None:
        self._server = _dap_module("server")
        self._on_gdb_thread = self._server.send_gdb_with_response
        self._original_set_thread = _dap_module("state").set_thread
        self._original_threads = self._server._commands["threads"]
        self._original_evaluate = self._server._commands["evaluate"]

    def install(self) -> None:
        for name, module in list(sys.modules.items()):
            if name.startswith("gdb.dap.") and hasattr(module, "set_thread"):
                module.set_thread = self._set_thread  # type: ignore[attr-defined]
        self._server._commands.update(threads=self._threads, evaluate=self._evaluate)
        # What we say of breakpoints at the end must come before a client is told that the session is over.
        end_session = _dap_module("events")._on_exit
        gdb.events.exited.disconnect(end_session)
        gdb.events.exited.connect(end_session)

    def _set_thread(self, number: int) -> None:
        if not _gpu_focus():
            self._original_set_thread(number)

    def _threads(self, **arguments: Any) -> Any:
        """The `threads` request. On the GPU there is one, which is named after the focus."""
        host_threads = self._original_threads(**arguments)
        focus = self._on_gdb_thread(_gpu_focus)
        if not focus:
            return host_threads
        return {"threads": [{"id": self._on_gdb_thread(_current_thread_id), "name": focus}]}

    def _evaluate(self, **arguments: Any) -> Any:
        """The `evaluate` request. A command in the debug console, such as `cuda thread 3`, may move the focus."""
        is_console = arguments.get("context") == "repl"
        focus_before = self._on_gdb_thread(_gpu_focus) if is_console else None
        result = self._original_evaluate(**arguments)
        if focus_before and self._on_gdb_thread(_gpu_focus) != focus_before:
            self._on_gdb_thread(self._announce_new_focus)
        return result

    def _announce_new_focus(self) -> None:
        """A `stopped` event makes the client fetch the stack and the variables again."""
        _dap_module("frames")._clear_frame_ids(None)
        _dap_module("scopes").clear_scopes(None)
        stopped = {"reason": "goto", "threadId": _current_thread_id(), "allThreadsStopped": True}
        self._server.send_event("stopped", stopped)


def _current_thread_id() -> Any:
    return gdb.selected_thread().global_num
