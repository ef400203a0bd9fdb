// Debug sessions on cuda-gdb or on the emulator, and commands in a terminal.

import * as vscode from "vscode";
import { AcrossThreads, FOCUS_COMMAND } from "./acrossThreads";
import { EmulatorAdapters } from "./emulatorAdapter";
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
    await inTerminal(`Debug: ${name}`, session);
  }
}

async function askForIds(title: string, value: string | undefined): Promise<string | undefined> {
  const validateInput = (text: string) => (IDS.test(text) ? undefined : "Give X, X,Y or X,Y,Z");
  const given = await vscode.window.showInputBox({ title, value, validateInput });
  return given && [...given.split(",").map(Number), 0, 0].slice(0, 3).join(",");
}

/** At a race the emulator lists two threads, and the user may have selected either. */
async function focusOf(session: vscode.DebugSession): Promise<string> {
  const { threads } = (await session.customRequest("threads")) as { threads: { id: number; name?: string }[] };
  const onGpu = threads.filter((thread) => thread.name?.startsWith("block "));
  const selected = onGpu.find((thread) => thread.id === vscode.debug.activeStackItem?.threadId) ?? onGpu[0];
  const name = selected?.name ?? "";
  return name.split(":")[0] ?? ""; // at a race it goes on with the access
}

async function switchThread(block: string, thread: string): Promise<void> {
  const request = { expression: `cuda block (${block}) thread (${thread})`, context: "repl" };
  await vscode.debug.activeDebugSession?.customRequest("evaluate", request).then(undefined, (error: unknown) => {
    void vscode.window.showErrorMessage(`The debugger cannot switch to that thread: ${(error as Error).message}`);
  });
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
    await switchThread(block, thread);
  }
}

/** What a context menu passes for a variable. */
interface VariableContext {
  variable?: { name: string; evaluateName?: string };
}

/** The variable that was clicked, or else what the user types, starting from the selection or the word at the cursor. */
async function expressionFor(title: string, context: VariableContext | undefined): Promise<string | undefined> {
  if (context?.variable) {
    return context.variable.evaluateName ?? context.variable.name;
  }
  const editor = vscode.window.activeTextEditor;
  const range = editor?.selection.isEmpty
    ? editor.document.getWordRangeAtPosition(editor.selection.active)
    : editor?.selection;
  const value = range && editor?.document.getText(range);
  return vscode.window.showInputBox({ title, value, placeHolder: "An expression, such as total or out[3]" });
}

async function stopOnWrite(): Promise<void> {
  const expression = await expressionFor("Stop when any thread writes", undefined);
  const frame = vscode.debug.activeStackItem;
  if (!expression || !(frame instanceof vscode.DebugStackFrame)) {
    return;
  }
  const request = { expression: `watch ${expression}`, context: "repl", frameId: frame.frameId };
  try {
    const { result } = (await frame.session.customRequest("evaluate", request)) as { result: string };
    vscode.debug.activeDebugConsole.appendLine(`${result}. Type \`delete\` and its number here to remove it.`);
  } catch (error) {
    void vscode.window.showErrorMessage((error as Error).message);
  }
}

function isOnEmulator(session: vscode.DebugSession | undefined): boolean {
  return session?.type === TYPE && "job" in session.configuration;
}

/** What only the emulator's debugger can do. */
function registerEmulatorCommands(): vscode.Disposable {
  const acrossThreads = new AcrossThreads();
  const showAcrossThreads = async (context?: VariableContext): Promise<void> => {
    const expression = await expressionFor("Show for all threads of the block", context);
    if (expression) {
      await acrossThreads.show(expression);
    }
  };
  return vscode.Disposable.from(
    acrossThreads,
    vscode.debug.registerDebugAdapterTrackerFactory(TYPE, acrossThreads),
    vscode.debug.onDidChangeActiveStackItem((item) => isOnEmulator(item?.session) && acrossThreads.refresh()),
    vscode.debug.onDidChangeActiveDebugSession((session) =>
      vscode.commands.executeCommand("setContext", "oxide-lsp.debugsOnEmulator", isOnEmulator(session)),
    ),
    vscode.commands.registerCommand("oxide-lsp.acrossThreads", showAcrossThreads),
    vscode.commands.registerCommand("oxide-lsp.stopOnWrite", stopOnWrite),
    vscode.commands.registerCommand(FOCUS_COMMAND, (block: number[], thread: number[]) =>
      switchThread(block.join(","), thread.join(",")),
    ),
  );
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
  const emulatorAdapters = new EmulatorAdapters();
  return vscode.Disposable.from(
    item,
    emulatorAdapters,
    registerEmulatorCommands(),
    vscode.debug.onDidChangeActiveStackItem(showFocus),
    vscode.debug.onDidTerminateDebugSession(showFocus),
    vscode.commands.registerCommand("oxide-lsp.pickThread", pickThread),
    vscode.debug.registerDebugAdapterDescriptorFactory(TYPE, {
      createDebugAdapterDescriptor(session) {
        const adapter = session.configuration.adapter as DebugStart["adapter"] | undefined;
        if (!adapter) {
          throw new Error("Start this debugger from the Debug lens above a kernel.");
        }
        if (isOnEmulator(session)) {
          return emulatorAdapters.take(adapter);
        }
        return new vscode.DebugAdapterExecutable(adapter[0], adapter.slice(1));
      },
    }),
  );
}
