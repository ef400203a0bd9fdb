"""The tests' warm starts must act as real ones do."""

import os
import signal
import subprocess

import psutil
import pytest

from tests import warm

SCRIPT = "import os, sys; print(os.getcwd(), os.environ['WORD'], input(), 'oxide_lsp' in sys.modules, flush=True)"


def start(folder, script, **environment):
    (folder / "script.py").write_text(script)
    command = [*warm.PYTHON, "-m", "cProfile", "-o", os.devnull, "script.py"]
    pipe = subprocess.PIPE
    return subprocess.Popen(command, cwd=folder, env=os.environ | environment, stdin=pipe, stdout=pipe, text=True)


@pytest.mark.parametrize(("environment", "is_warm"), [({}, True), ({"PYTHONHASHSEED": "7"}, False)])
def test_it_has_the_folder_environment_streams_and_status(tmp_path, environment, is_warm):
    with start(tmp_path, f"{SCRIPT}; os._exit(3)", WORD="wörd", **environment) as process:
        assert process.communicate("line\n")[0] == f"{tmp_path} wörd line {is_warm}\n"
    assert process.returncode == 3


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_signal_ends_it(tmp_path, number):
    with start(tmp_path, "import os; print(os.getpid(), flush=True); input()") as process:
        forked = psutil.Process(int(process.stdout.readline()))
        process.send_signal(number)
        assert process.wait() == -number
        assert not psutil.wait_procs([forked], timeout=60)[1]
