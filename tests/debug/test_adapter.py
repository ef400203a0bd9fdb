"""The debug adapter as a process, and the terminal. dap-types holds each message against the protocol's schema."""

import os
import subprocess
import time
from dataclasses import replace

import dap_types

from oxide_lsp.debug import emulator_job
from tests.debug.conftest import line
from tests.debug.test_emulator import ENDLESS, RACE
from tests.gpu import dap


class CheckedClient(dap.Client):
    async def read(self):
        message = await super().read()
        name = message.get("event") or message["command"]
        if message.get("success", True) and not name.startswith("oxide/"):
            getattr(dap_types, name[0].upper() + name[1:] + message["type"].title()).model_validate(message)
        return message

    async def stops(self, command, **arguments):
        """Why it has stopped after a request, and the frame on top."""
        await self.ask(command, threadId=1, **arguments)
        return (await self.event("stopped"))["reason"], await self.top(1)

    async def refusal(self, command, **arguments):
        response = await self.take(request_seq=self.send(command, **arguments))
        assert not response["success"]
        return response["message"]


def connected(saved):
    return dap.connected(saved.adapter_command(), CheckedClient)


async def test_a_session_from_a_breakpoint_to_the_end(jobs):
    saved = emulator_job.save(jobs["tour"])
    (file,) = jobs["tour"].sources
    async with connected(saved) as client:
        await client.start(saved.launch_configuration(), {file: [line("call")], "/nowhere/host.rs": [3]})
        assert (await client.event("stopped"))["reason"] == "breakpoint"
        frame = await client.top(1)
        assert (frame["name"], frame["source"]["path"], frame["line"]) == ("tour", file, line("call"))

        await client.ask("evaluate", expression="cuda block 1 thread 1", context="repl", frameId=frame["id"])
        await client.event("stopped")
        assert (await client.ask("threads"))["threads"] == [{"id": 1, "name": "block (1,0,0), thread (1,0,0)"}]
        assert "has run on" in await client.refusal("scopes", frameId=frame["id"])
        frame = await client.top(1)
        variables = await client.locals(frame)
        weights = (await client.variables(variables["point"]["variablesReference"]))["weights"]
        second = (await client.variables(weights["variablesReference"]))["[1]"]
        assert (second["value"], second["type"], second["evaluateName"]) == ("5", "f32", "point.weights[1]")
        # In the console, a variable goes before the command of that name.
        for text, result in (("next", "Some(&6)"), ("i + 1", "6"), ("print i", "$1 = 5")):
            assert (await client.ask("evaluate", expression=text, context="repl", frameId=frame["id"]))[
                "result"
            ] == result
        table = await client.ask("oxide/acrossThreads", expression="i", frameId=frame["id"])
        assert [cell["heat"] for cell in table["rows"][0]["cells"]] == [0, 0.5, 1, None]

        offer = await client.ask(
            "dataBreakpointInfo", variablesReference=variables["out"]["variablesReference"], name="[2]"
        )
        await client.ask("setDataBreakpoints", breakpoints=[{"dataId": offer["dataId"]}])
        for command, reason, number in (
            ("stepIn", "step", line("in helper")),
            ("stepOut", "step", line("call")),
            ("next", "step", line("call") + 1),
            ("stepBack", "step", line("call")),
            ("continue", "data breakpoint", line("store")),
            ("reverseContinue", "breakpoint", line("call")),
        ):
            why, frame = await client.stops(command)
            assert (why, frame["line"]) == (reason, number), command

        await client.ask("setDataBreakpoints", breakpoints=[])
        await client.ask("continue", threadId=1)
        assert (await client.event("exited"))["exitCode"] == 0
        assert "out = [3, 4, 5, 6, 7, 8, 9]" in client.output
        await client.event("terminated")
        await client.ask("disconnect")
        assert await client.adapter.wait() == 0


async def test_a_race_has_two_threads_and_a_running_kernel_can_be_paused(with_fault, tmp_path):
    saved = emulator_job.save(with_fault(RACE))
    async with connected(saved) as client:
        assert "start again from the Debug lens" in await client.refusal("launch", job="/nowhere")
        await client.start(saved.launch_configuration(), {})
        assert (await client.event("stopped"))["reason"] == "entry"
        assert (await client.stops("continue"))[0] == "exception"
        assert (await client.ask("exceptionInfo", threadId=1))["exceptionId"] == "race-observed"
        names = [thread["name"].partition(": ")[2] for thread in (await client.ask("threads"))["threads"]]
        assert names == [f"writes at kernels.rs:{line('fill')}", f"reads at kernels.rs:{line('neighbour')}"]
        rounds = [(await client.locals(await client.top(thread)))["round"]["value"] for thread in (1, 2)]
        assert rounds == ["1", "0"]

        edited = tmp_path / "edited.rs"
        endless = with_fault(ENDLESS)
        saved = emulator_job.save(replace(endless, sources={**endless.sources, edited.as_posix(): "// before"}))
        edited.write_text("// after")
        os.utime(edited, (time.time() + 1,) * 2)
        assert "has changed" not in client.output
        await client.start(saved.launch_configuration(), {})
        await client.event("stopped")
        assert client.output.count("has changed") == 1 and "edited.rs has changed" in client.output
        await client.ask("continue", threadId=1)
        assert "pause it first" in await client.refusal("stackTrace", threadId=1)
        assert (await client.stops("pause"))[0] == "pause"


def test_the_terminal_reads_commands_and_outlives_a_bad_one(jobs):
    command = emulator_job.save(jobs["tour"]).terminal_command()
    done = subprocess.run(
        command, input="print i\nnext\nprint i\nquit\nprint 1\n", capture_output=True, text=True, check=True
    )
    assert done.stdout.endswith("$1 = 0\n") and done.stderr == "error: no variable `i` is in scope here\n"
