// A thin client. docs/protocol.md says what passes between it and the server.

import * as vscode from "vscode";
import { LanguageClient, type StaticFeature } from "vscode-languageclient/node";

interface RunResult {
  text: string;
}

interface DebugSession {
  kernel: string;
  command: [string, ...string[]];
  cwd: string;
}

let client: LanguageClient | undefined;

const capabilities: StaticFeature = {
  fillClientCapabilities(given) {
    given.experimental = { oxide: { runResult: true, startDebugger: true } };
  },
  initialize: () => undefined,
  getState: () => ({ kind: "static" }),
  clear: () => undefined,
};

async function start(runs: vscode.OutputChannel): Promise<void> {
  await deactivate();
  const command = vscode.workspace.getConfiguration("oxide-lsp").get("server.path", "oxide-lsp");
  const starting = new LanguageClient(
    "oxide-lsp",
    { command, args: ["serve"] },
    {
      documentSelector: [
        { scheme: "file", language: "rust" },
        { scheme: "file", pattern: "**/*.{ptx,sass}" },
      ],
      middleware: {
        window: {
          async showDocument(params, token, next) {
            if (/\.(ptx|sass)$/.test(params.uri)) {
              await vscode.window.showTextDocument(vscode.Uri.parse(params.uri), { viewColumn: vscode.ViewColumn.Beside });
            }
            return next(params, token) as Promise<{ success: boolean }>;
          },
        },
      },
      initializationOptions: { trusted: vscode.workspace.isTrusted },
      // eslint-disable-next-line @typescript-eslint/no-deprecated -- the server also pulls its settings
      synchronize: { configurationSection: "oxide-lsp" },
    },
  );
  starting.registerFeature(capabilities);
  starting.onNotification("oxide/runResult", (result: RunResult) => {
    runs.appendLine(`${result.text}\n`);
    runs.show(true);
  });
  starting.onNotification("oxide/startDebugger", ({ kernel, command: [shellPath, ...shellArgs], cwd }: DebugSession) => {
    vscode.window.createTerminal({ name: `cuda-gdb: ${kernel}`, shellPath, shellArgs, cwd }).show();
  });
  try {
    await starting.start();
    client = starting;
  } catch {
    void vscode.window.showErrorMessage(
      `oxide-lsp: "${command}" could not be started. Install it as its README says, or set oxide-lsp.server.path.`,
    );
  }
}

export async function activate(context: vscode.ExtensionContext): Promise<void> {
  const runs = vscode.window.createOutputChannel("oxide-lsp runs");
  context.subscriptions.push(
    runs,
    vscode.workspace.onDidGrantWorkspaceTrust(() => start(runs)),
    vscode.workspace.onDidChangeConfiguration(async (event) => {
      if (event.affectsConfiguration("oxide-lsp.server")) {
        await start(runs);
      }
    }),
  );
  await start(runs);
}

export async function deactivate(): Promise<void> {
  const running = client;
  client = undefined;
  await running?.stop();
}
