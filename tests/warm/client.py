"""Stands in for `python [-P] -m MODULE ...`, and has the server run it. Without a server it becomes that command."""

import json
import os
import signal
import socket
import sys

VARIABLE = "OXIDE_TEST_WARM_STARTS"


def main(arguments):
    if VARIABLE in os.environ:
        with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rw") as lines:
            connection.connect(os.environ[VARIABLE])
            socket.send_fds(connection, [b"."], [0, 1, 2])
            request = {"arguments": arguments, "environment": dict(os.environ), "folder": os.getcwd()}  # noqa: PTH109
            print(json.dumps(request), file=lines, flush=True)
            if pid := lines.readline():
                follow(int(pid), lines)
    os.execv(sys.executable, [sys.executable, *arguments])


def follow(pid, lines):
    """Passes signals on, and ends as that process does. If this one is killed, the server kills that."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, frame: os.kill(pid, received))
    status = int(lines.readline())
    if status < 0:
        if -status != signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    os._exit(status)


if __name__ == "__main__":
    main(sys.argv[1:])
