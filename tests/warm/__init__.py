"""Start our commands and workers by forking a process that has imported everything, which is most of what they cost.

`(*PYTHON, "-m", "oxide_lsp", ...)` acts like the real command, with the same streams, environment, folder, signals
and exit status. Only its process id is that of `client.py`, so a test that looks at processes asks for the fixture
`cold_starts`. The tests of editors and of the install always start the real thing.
"""

import contextlib
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.warm.client import VARIABLE

PYTHON = (sys.executable, "-I", "-S", str(Path(__file__).with_name("client.py")))


@contextlib.contextmanager
def serving(patch):
    """The server imports nothing until it is first asked."""
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as listener:
        address = str(Path(folder, "socket"))
        listener.bind(address)
        listener.listen(socket.SOMAXCONN)
        command = [sys.executable, "-P", Path(__file__).with_name("server.py"), str(listener.fileno()), *PYTHON]
        with subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[listener.fileno()], start_new_session=True):
            listener.close()
            patch.setenv(VARIABLE, address)
            yield
