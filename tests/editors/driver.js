// An extension for the tests alone. It runs their scripts in the extension host, where they have VS Code's API.

const fs = require("node:fs");
const net = require("node:net");
const vscode = require("vscode");

const AsyncFunction = (async () => {}).constructor;

async function answer(request) {
  const { script, args } = JSON.parse(request);
  try {
    return { value: await new AsyncFunction("vscode", "args", script)(vscode, args) };
  } catch (error) {
    return { error: error.stack };
  }
}

exports.activate = () => {
  const server = net.createServer({ allowHalfOpen: true }, (socket) => {
    const chunks = [];
    socket.on("data", (chunk) => chunks.push(chunk));
    socket.on("end", async () => socket.end(JSON.stringify(await answer(Buffer.concat(chunks)))));
  });
  // Each extension host listens under a name of its own, and the link leads to the newest.
  const link = process.env.OXIDE_TEST_DRIVER;
  server.listen(`${link}-${process.pid}`, () => {
    fs.rmSync(link, { force: true });
    fs.symlinkSync(`${link}-${process.pid}`, link);
  });
};
