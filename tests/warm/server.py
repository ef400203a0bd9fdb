"""Forks a process for each client: LISTENING_DESCRIPTOR CLIENT_COMMAND... It ends when its standard input does."""

import contextlib
import gc
import importlib
import json
import os
import pkgutil
import runpy
import select
import signal
import socket
import sys
import threading

# These run when they are imported, or only inside gdb, or load an LLVM that most processes must do without.
NOT_IMPORTED = ("__main__", ".gdb_extension", ".llvm_lite", ".native.", ".native_checks", ".running_checks")
MAIN_MODULES = ("oxide_lsp.workers.child", "oxide_lsp.adapter")


def start_up_settings(environment):
    """What Python reads only when it starts."""
    return {name: value for name, value in environment.items() if name.startswith(("PYTHON", "LANG", "LC_", "LD_"))}


def import_everything(client_command):
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # a fork would lose its threads
    gc.disable()
    for name in ("oxide_lsp", "oxide_analyzers"):
        for module in pkgutil.walk_packages(importlib.import_module(name).__path__, f"{name}."):
            if module.name not in MAIN_MODULES and not any(part in module.name for part in NOT_IMPORTED):
                with contextlib.suppress(Exception):  # the process that needs it will say what is wrong
                    importlib.import_module(module.name)
    worker = sys.modules["oxide_lsp.workers.worker"]
    worker._COMMAND = (*client_command, *worker._COMMAND[1:])
    gc.freeze()
    gc.enable()


def collect_children(*signal_details):
    """So that `time` counts their work as the tests'."""
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def accept(listener, client_command):
    """It returns in a new process for each connection."""
    signal.signal(signal.SIGCHLD, collect_children)
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        if "oxide_lsp" not in sys.modules:
            import_everything(client_command)
        connection, _ = listener.accept()
        if os.fork() == 0:
            listener.close()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            return connection
        connection.close()
    os._exit(0)


def watch(pid, connection):
    """Tells the client how the process has ended, and kills that if the client ends first."""

    def kill_when_abandoned():
        with contextlib.suppress(OSError):
            connection.recv(1)
        with contextlib.suppress(OSError):
            os.kill(pid, signal.SIGKILL)

    threading.Thread(target=kill_when_abandoned, daemon=True).start()
    with contextlib.suppress(OSError):
        connection.sendall(b"%d\n" % pid)
    _, status = os.waitpid(pid, 0)
    with contextlib.suppress(OSError):
        connection.sendall(b"%d\n" % os.waitstatus_to_exitcode(status))
    os._exit(0)


def main():
    connection = accept(socket.socket(fileno=int(sys.argv[1])), sys.argv[2:])
    _, streams, _, _ = socket.recv_fds(connection, 1, 3)
    with connection.makefile() as lines:
        line = lines.readline()
    request = json.loads(line) if line else None
    if request is None or start_up_settings(request["environment"]) != start_up_settings(os.environ):
        os._exit(0)  # the client has gone, or must start Python itself
    if pid := os.fork():
        for stream in streams:
            os.close(stream)
        watch(pid, connection)

    connection.close()
    os.setsid()
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    sys.stdin = open(0, closefd=False)  # noqa: SIM115
    sys.stdout = open(1, "w", closefd=False)  # noqa: SIM115
    sys.stderr = open(2, "w", buffering=1, errors="backslashreplace", closefd=False)  # noqa: SIM115
    os.environ.clear()
    os.environ.update(request["environment"])
    os.chdir(request["folder"])
    arguments = request["arguments"]
    sys.argv = arguments[arguments.index("-m") + 1 :]
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    main()
