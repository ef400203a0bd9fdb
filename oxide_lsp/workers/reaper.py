"""A small process that kills our programs once we are gone, however we end.

They run in sessions of their own, so no signal to us reaches them, and SIGKILL leaves us no time to stop them.
The reaper reads which process groups are ours from a pipe, which the system closes when we end.
"""

import contextlib
import os
import signal
import subprocess
import sys


class Reaper:
    def __init__(self) -> None:
        self._groups: set[int] = set()
        self._process: subprocess.Popen[bytes] | None = None

    def watch(self, group: int) -> None:
        self._groups.add(group)
        self._send()

    def forget(self, group: int) -> None:
        """Its number may be given to another process now."""
        if group in self._groups:
            self._groups.remove(group)
            self._send()

    def stop_if_idle(self) -> None:
        """For a host that lives on without us. The next program gets another reaper."""
        if self._process is not None and not self._groups:
            self._process.communicate()
            self._process = None

    def _send(self) -> None:
        """Each line lists all the groups, so a new reaper needs only the latest."""
        if self._process is None or self._process.poll() is not None:
            command = [sys.executable, "-I", "-S", __file__]
            silent = subprocess.DEVNULL
            self._process = subprocess.Popen(
                command, bufsize=0, stdin=subprocess.PIPE, stdout=silent, stderr=silent, cwd="/", start_new_session=True
            )
        assert self._process.stdin is not None
        with contextlib.suppress(BrokenPipeError):
            self._process.stdin.write(" ".join(map(str, self._groups)).encode() + b"\n")


def main() -> None:
    groups: list[str] = []
    for line in sys.stdin:
        groups = line.split()
    for group in groups:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(int(group), signal.SIGKILL)


if __name__ == "__main__":
    main()
