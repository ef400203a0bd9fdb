// Decides when the server is installed, started and started again.

import * as vscode from "vscode";
import { Installer } from "./install";
import { isSource, type Server } from "./server";
import type { State } from "./serverState";

const MENTIONS_KERNELS =
  /\b(cuda_(device|host|core|std)|cust::|cutile|baracuda(_driver|_forge)?)\b|#\[kernel\b|__global__/;

// A server that stops more often than this stays stopped until the user restarts it.
const MOST_CRASHES = 3;
const CRASH_MEMORY_MS = 3 * 60 * 1000;

class Supervisor {
  private isWanted = false;
  private crashTimes: number[] = [];

  constructor(
    private readonly server: Server,
    private readonly installer: Installer,
  ) {}

  async start(): Promise<void> {
    if (this.server.state.kind !== "installing") {
      await this.server.start(() => this.installer.find());
    }
  }

  async restart(): Promise<void> {
    this.isWanted = true;
    this.crashTimes = [];
    await this.start();
  }

  async install(): Promise<void> {
    if (this.server.state.kind === "installing") {
      return;
    }
    await this.server.stop({ kind: "installing" });
    const isInstalled = await this.installer.installWithProgress();
    await this.server.stop({ kind: "missing" });
    if (isInstalled) {
      await this.restart();
    }
  }

  /** Someone who writes no kernels is never asked to install anything. */
  opened(document: vscode.TextDocument): void {
    if (!this.isWanted && isSource(document) && MENTIONS_KERNELS.test(document.getText())) {
      this.isWanted = true;
      this.react(this.server.state);
    }
  }

  react(state: State): void {
    if (state.kind === "off" && this.isWanted) {
      void this.server.stop({ kind: "missing" }).then(() => this.server.explainTrouble());
    } else if (state.kind === "stopped" && this.mayRestartAfterCrash()) {
      void this.start();
    } else if (state.kind === "stopped" || state.kind === "failed") {
      void this.server.explainTrouble();
    }
  }

  private mayRestartAfterCrash(): boolean {
    const now = Date.now();
    this.crashTimes = [...this.crashTimes.filter((time) => now - time < CRASH_MEMORY_MS), now];
    return this.crashTimes.length <= MOST_CRASHES;
  }
}

/** Register it last: the server is told at its start which events have a listener. */
export function register(server: Server, context: vscode.ExtensionContext): vscode.Disposable {
  const supervisor = new Supervisor(server, new Installer(context));
  const opened = (document: vscode.TextDocument) => {
    supervisor.opened(document);
  };
  server.on("state", (state) => {
    supervisor.react(state);
  });
  void supervisor.start();
  vscode.workspace.textDocuments.forEach(opened);
  return vscode.Disposable.from(
    vscode.commands.registerCommand("oxide-lsp.restart", () => supervisor.restart()),
    vscode.commands.registerCommand("oxide-lsp.install", () => supervisor.install()),
    vscode.workspace.onDidOpenTextDocument(opened),
    vscode.workspace.onDidSaveTextDocument(opened),
    vscode.workspace.onDidGrantWorkspaceTrust(() => supervisor.start()),
    vscode.workspace.onDidChangeConfiguration(
      (event) => event.affectsConfiguration("oxide-lsp.server") && supervisor.restart(),
    ),
  );
}
