// Debug sessions on cuda-gdb, and commands in a terminal.

import * as vscode from "vscode";
import type { Command, DebugStart } from "./protocol";
import type { Server } from "./server";

const TYPE = "oxide-lsp";
const IDS = /^\s*\d+(\s*,\s*\d+){0,2}\s*$/;

async function inTerminal(name: string, { command: [program, ...args], cwd }: Command): Promise<void> {
  // A task keeps its output on the screen, and needs no shell.
  const execution = new vscode.ProcessExecution(program, args, { cwd });
  const task = new vscode.Task({ type: "process" }, vscode.TaskScope.Workspace, name, TYPE, execution);
  task.presentationOptions = { focus: true, clear: true };
  await vscode.tasks.executeTask(task);
}

async function start(session: DebugStart): Promise<void> {
  const { kernel: name, adapter, configuration } = session;
  if (adapter) {
    await vscode.debug.startDebugging(undefined, { ...configuration, type: TYPE, request: "launch", name, adapter });
  } else {
    await inTerminal(`cuda-gdb: ${name}`, session);
  }
}

async function askForIds(title: string, value: string | undefined): Promise<string | undefined> {
  const validateInput = (text: string) => (IDS.test(text) ? undefined : "Give X, X,Y or X,Y,Z");
  const given = await vscode.window.showInputBox({ title, value, validateInput });
  return given && [...given.split(",").map(Number), 0, 0].slice(0, 3).join(",");
}

async function focusOf(session: vscode.DebugSession): Promise<string> {
  const { threads } = (await session.customRequest("threads")) as { threads: { name?: string }[] };
  return threads.find(({ name }) => name?.startsWith("block "))?.name ?? "";
}

async function pickThread(): Promise<void> {
  const session = vscode.debug.activeDebugSession;
  if (session?.type !== TYPE) {
    return;
  }
  const now = [...(await focusOf(session)).matchAll(/\((.*?)\)/g)].map((match) => match[1]);
  const block = await askForIds("Switch to block", now[0]);
  const thread = block && (await askForIds(`Switch to thread, in block (${block})`, now[1]));
  if (thread) {
    const request = { expression: `cuda block (${block}) thread (${thread})`, context: "repl" };
    await session.customRequest("evaluate", request).then(undefined, (error: unknown) => {
      void vscode.window.showErrorMessage(
        `cuda-gdb cannot switch to that thread, which may not be running: ${(error as Error).message}`,
      );
    });
  }
}

export function register(server: Server): vscode.Disposable {
  server.on("startDebugger", start);
  server.on("runInTerminal", (command) => inTerminal("cargo oxide run", command));
  const item = vscode.window.createStatusBarItem("oxide-lsp.thread", vscode.StatusBarAlignment.Left);
  Object.assign(item, { name: "GPU thread", command: "oxide-lsp.pickThread", tooltip: "Switch block and thread" });
  const showFocus = async (): Promise<void> => {
    const session = vscode.debug.activeDebugSession;
    const focus = session?.type === TYPE ? await focusOf(session).catch(() => "") : "";
    item.text = `$(list-tree) ${focus}`;
    item[focus ? "show" : "hide"]();
  };
  return vscode.Disposable.from(
    item,
    vscode.debug.onDidChangeActiveStackItem(showFocus),
    vscode.debug.onDidTerminateDebugSession(showFocus),
    vscode.commands.registerCommand("oxide-lsp.pickThread", pickThread),
    vscode.debug.registerDebugAdapterDescriptorFactory(TYPE, {
      createDebugAdapterDescriptor({ configuration }) {
        const adapter = configuration.adapter as DebugStart["adapter"] | undefined;
        if (!adapter) {
          throw new Error("Start this debugger from the Debug lens above a kernel.");
        }
        return new vscode.DebugAdapterExecutable(adapter[0], adapter.slice(1));
      },
    }),
  );
}
