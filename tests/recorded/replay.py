"""Stand-ins that answer as the real tools did in the recordings. Each is for the one launch that was recorded."""

import base64
import collections
import ctypes
import itertools
import json
import re
import sys
import zlib
from pathlib import Path

from tests.recorded import FOLDER

RECORDING = json.loads((FOLDER / "gpu.json").read_text(encoding="utf-8"))
PROFILE = json.loads((FOLDER / "ncu.json").read_text(encoding="utf-8"))
_SUCCESS = 0
_ANY_HANDLE = 2**20


def nvidia_smi():
    print(RECORDING["nvidia-smi"][" ".join(sys.argv[1:])], end="")


class _Names:
    """An enum of the driver's, whose members are their names."""

    def __getattr__(self, name):
        return name


class Driver:
    """In the place of `cuda.bindings.driver`, for the default launch of `examples/reduction.rs`."""

    CUdevice_attribute = CUfunction_attribute = _Names()

    def __init__(self):
        self._answers = RECORDING["driver"]
        self._milliseconds = itertools.cycle(self._answers["milliseconds"])
        self._downloads = itertools.cycle(self._answers["downloads"])

    def __getattr__(self, name):
        if not name.startswith("cu"):
            raise AttributeError(name)
        return lambda *arguments: (_SUCCESS, self._answer(name, arguments))

    def _answer(self, name, arguments):
        match name:
            case "cuDeviceGetCount":
                return 1
            case "cuDeviceGetName":
                return self._answers["name"].encode()
            case "cuDriverGetVersion":
                return self._answers["version"]
            case "cuDeviceGetAttribute":
                return self._answers["attributes"][arguments[0]]
            case "cuEventElapsedTime":
                return next(self._milliseconds)
            case "cuMemcpyDtoH":
                data = zlib.decompress(base64.b64decode(next(self._downloads)))
                assert len(data) == arguments[2], "this is not the launch that was recorded"
                ctypes.memmove(arguments[0], data, len(data))
        return _ANY_HANDLE


def compute_sanitizer():
    """For `overrun` of `tests/gpu/faults.rs`. Another rustc may put its instructions on other lines of the PTX."""
    from oxide_lsp.launch import storage

    recorded = RECORDING["compute-sanitizer"]
    opcodes_then = recorded["opcodes"].split()
    opcodes_now = [(line.split() or ["-"])[0] for line in storage.load(Path.cwd()).ptx.splitlines()]

    def line_now(match):
        operation = opcodes_then[int(match[1]) - 1].rpartition(".")[0]
        (number,) = (number for number, opcode in enumerate(opcodes_now, 1) if opcode.startswith(operation))
        return f"<line>{number}</line>"

    report = recorded["reports"][sys.argv[sys.argv.index("--tool") + 1]]
    Path(sys.argv[sys.argv.index("--save") + 1]).write_text(re.sub(r"<line>(\d+)</line>", line_now, report))


def ncu():
    """For `tests/gpu/conflicts.rs` with `n` = 1024. The report that it writes is empty."""
    if "--export" in sys.argv:
        Path(sys.argv[sys.argv.index("--export") + 1]).touch()
    else:
        print(PROFILE["pages"][sys.argv[sys.argv.index("--page") + 1]], end="")


def cuda_gdb():
    """The debug adapter, stopped in `examples/reduction.rs`. It can switch to thread 5, and refuses thread 999."""
    if "-i=dap" not in sys.argv:
        return
    (source,) = (match[1] for word in sys.argv if (match := re.match(r"tbreak -source '(.*)'", word)))
    exchanges = json.loads(json.dumps(RECORDING["cuda-gdb"]).replace("SOURCE", json.dumps(source)[1:-1]))
    session = _DebugSession(exchanges)
    while header := sys.stdin.buffer.readline():
        sys.stdin.buffer.readline()
        session.answer(json.loads(sys.stdin.buffer.read(int(header.split()[-1]))))


class _DebugSession:
    """An editor asks more often than the recording did, so a question gets the answer of the stop that it is at."""

    def __init__(self, exchanges):
        messages = [message for exchange in exchanges for message in exchange["messages"]]
        responses = {message["request_seq"]: message for message in messages if message["type"] == "response"}
        self._recorded = collections.defaultdict(list)
        for exchange in exchanges:
            events = [message for message in exchange["messages"] if message["type"] == "event"]
            self._recorded[self._question(exchange)].append((responses[exchange["seq"]], events))
        self._stop = 0

    @staticmethod
    def _question(request):
        arguments = request.get("arguments") or {}
        return request["command"], arguments.get("expression"), arguments.get("variablesReference")

    def answer(self, request):
        unrecorded = {"type": "response", "command": request["command"], "success": True}
        ending = [{"type": "event", "event": "terminated"}] if request["command"] == "terminate" else []
        answers = self._recorded.get(self._question(request), [(unrecorded, ending)])
        response, events = answers[min(self._stop, len(answers) - 1)]
        if request["command"] == "evaluate" and response["success"]:
            self._stop += 1
        for message in ({**response, "request_seq": request["seq"]}, *events):
            body = json.dumps(message).encode()
            sys.stdout.buffer.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        sys.stdout.buffer.flush()
