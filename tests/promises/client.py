"""An LSP client that keeps each message as the JSON that was sent, whichever version of the server sent it."""

import asyncio
import contextlib
import itertools
import json

PATIENCE = 120


class RawClient:
    def __init__(self, server, answers):
        """`answers` has the result for each method that the server may request. Any other gets null."""
        self._server = server
        self._answers = answers
        self._ids = itertools.count(1)
        self.received = []
        """The method and the parameters of each request and notification from the server."""

    def notify(self, method, params):
        self._send({"method": method, "params": params})

    async def request(self, method, params):
        request_id = next(self._ids)
        self._send({"id": request_id, "method": method, "params": params})
        while True:
            message = await self._read()
            if "method" not in message and message["id"] == request_id:
                return message.get("result", message.get("error"))

    def _send(self, message):
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self._server.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))

    async def _read(self):
        async with asyncio.timeout(PATIENCE):
            header = await self._server.stdout.readuntil(b"\r\n\r\n")
            length = int(header.partition(b"Content-Length:")[2].split()[0])
            message = json.loads(await self._server.stdout.readexactly(length))
        if "method" in message:
            self.received.append((message["method"], message.get("params")))
            if "id" in message:
                self._send({"id": message["id"], "result": self._answers.get(message["method"])})
        return message


@contextlib.asynccontextmanager
async def serving(command, env, answers):
    pipe = asyncio.subprocess.PIPE
    server = await asyncio.create_subprocess_exec(*command, env=env, stdin=pipe, stdout=pipe)
    client = RawClient(server, answers)
    try:
        yield client
        await client.request("shutdown", None)
        client.notify("exit", None)
    finally:
        server.stdin.close()
        await asyncio.wait_for(server.communicate(), PATIENCE)
