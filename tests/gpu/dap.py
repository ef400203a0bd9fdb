"""As much of a Debug Adapter Protocol client as a scripted session needs."""

import asyncio
import contextlib
import itertools
import json

from oxide_lsp.workers import process

PATIENCE = 30


class Client:
    def __init__(self, adapter):
        self.adapter = adapter
        self.unread = []
        self.output = ""
        self._numbers = itertools.count(1)

    def send(self, command, **arguments):
        number = next(self._numbers)
        body = json.dumps({"seq": number, "type": "request", "command": command, "arguments": arguments}).encode()
        self.adapter.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        return number

    async def read(self):
        async with asyncio.timeout(PATIENCE):
            head = await self.adapter.stdout.readuntil(b"\r\n\r\n")
            return json.loads(await self.adapter.stdout.readexactly(int(head.split()[-1])))

    async def take(self, **wanted):
        """The first message with these fields."""
        while not (matching := [message for message in self.unread if wanted.items() <= message.items()]):
            assert not any(message.get("event") == "terminated" for message in self.unread), self.output
            message = await self.read()
            self.output += message["body"]["output"] if message.get("event") == "output" else ""
            self.unread.append(message)
        self.unread.remove(matching[0])
        return matching[0]

    async def answer(self, number):
        response = await self.take(request_seq=number)
        assert response["success"], (response, self.output)
        return response.get("body")

    async def ask(self, command, **arguments):
        return await self.answer(self.send(command, **arguments))

    async def event(self, name):
        return (await self.take(event=name)).get("body")

    async def start(self, configuration, breakpoints):
        """In the order that VS Code and nvim-dap use. `breakpoints` has the lines of each file."""
        await self.ask("initialize", adapterID="oxide", linesStartAt1=True, supportsVariableType=True)
        launch = self.send("launch", **configuration)
        await self.event("initialized")
        for path, lines in breakpoints.items():
            await self.ask("setBreakpoints", source={"path": path}, breakpoints=[{"line": line} for line in lines])
        await self.ask("configurationDone")
        await self.answer(launch)

    async def top(self, thread):
        return (await self.ask("stackTrace", threadId=thread, levels=20))["stackFrames"][0]

    async def variables(self, reference):
        listed = (await self.ask("variables", variablesReference=reference))["variables"]
        return {variable["name"]: variable for variable in listed}

    async def locals(self, frame):
        scopes = (await self.ask("scopes", frameId=frame["id"]))["scopes"]
        variables = {}
        for scope in scopes:
            if scope["name"] != "Registers":
                variables |= await self.variables(scope["variablesReference"])
        return variables


@contextlib.asynccontextmanager
async def connected(command, client=Client):
    adapter = await process.start(command, None, None, piped=True)
    try:
        yield client(adapter)
    finally:
        await process.kill(adapter)
