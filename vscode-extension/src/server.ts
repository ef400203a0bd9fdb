// The connection to the server, which outlives its restarts.

import * as vscode from "vscode";
import { LanguageClient, type Middleware, type StaticFeature } from "vscode-languageclient/node";
import type {
  Command,
  DebugStart,
  Failure,
  FeatureChoice,
  InstanceChoice,
  Launches,
  Listing,
  RunResult,
  Target,
} from "./protocol";

interface Events {
  runResult: RunResult;
  startDebugger: DebugStart;
  runInTerminal: Command;
  listingChanged: Listing;
  pickInstance: InstanceChoice;
  chooseFeatures: FeatureChoice;
  showLaunches: Launches;
  changed: unknown;
}

export function isSource({ languageId, fileName }: vscode.TextDocument): boolean {
  return languageId === "rust" || /\.cuh?$/.test(fileName);
}

/** The active source file, or else one that is visible, as beside its PTX. */
export function sourceInView(): vscode.Uri | undefined {
  const editors = [vscode.window.activeTextEditor, ...vscode.window.visibleTextEditors];
  return editors.find((editor) => editor && isSource(editor.document))?.document.uri;
}

export class Server {
  private client: LanguageClient | undefined;
  private readonly listeners = new Map<string, ((value: never) => unknown)[]>();
  readonly middleware: Middleware = {};

  get isRunning(): boolean {
    return this.client?.isRunning() ?? false;
  }

  on<Name extends keyof Events>(name: Name, listener: (value: Events[Name]) => unknown): void {
    this.listeners.set(name, [...(this.listeners.get(name) ?? []), listener]);
  }

  async start(command: string): Promise<void> {
    await this.stop();
    const client = new LanguageClient(
      "oxide-lsp",
      { command, args: ["serve"] },
      {
        documentSelector: [
          { scheme: "file", language: "rust" },
          { scheme: "file", pattern: "**/*.{cu,cuh}" },
          { scheme: "file", pattern: "**/*.{ptx,sass}" },
          { scheme: "file", pattern: "**/oxide-{lsp,runs}.toml" },
        ],
        middleware: this.middleware,
        initializationOptions: { trusted: vscode.workspace.isTrusted },
        // eslint-disable-next-line @typescript-eslint/no-deprecated -- the server also pulls its settings
        synchronize: { configurationSection: "oxide-lsp" },
      },
    );
    client.registerFeature(this.capabilities());
    for (const [name, listeners] of this.listeners) {
      client.onNotification(`oxide/${name}`, (value: unknown) => {
        listeners.forEach((listener) => listener(value as never));
      });
    }
    await client.start();
    this.client = client;
    this.listeners.get("changed")?.forEach((listener) => listener(undefined as never));
  }

  private capabilities(): StaticFeature {
    const oxide = Object.fromEntries([...this.listeners.keys()].map((name) => [name, true]));
    return {
      fillClientCapabilities(given) {
        given.experimental = { oxide };
      },
      initialize: () => undefined,
      getState: () => ({ kind: "static" }),
      clear: () => undefined,
    };
  }

  async stop(): Promise<void> {
    const running = this.client;
    this.client = undefined;
    await running?.stop().catch(() => undefined);
  }

  /** The URI that a palette command acts on. If it cannot act, the user is told why. */
  activeSource(): string | undefined {
    const uri = sourceInView();
    if (uri === undefined) {
      void vscode.window.showInformationMessage("Open a file with kernels first.");
    } else if (!this.isRunning) {
      void vscode.window.showErrorMessage('The oxide-lsp server is not running. Try "oxide-lsp: Restart the Server".');
    }
    return this.isRunning ? uri?.toString() : undefined;
  }

  async ask<Answer>(method: string, params: object): Promise<Answer | undefined> {
    return this.isRunning ? this.client?.sendRequest<Answer>(method, params) : undefined;
  }

  /** A command about a source file needs it to be open. */
  async execute<Answer>(command: string, target: Target, token?: vscode.CancellationToken): Promise<Answer | Failure> {
    if (this.client === undefined) {
      return { error: "The oxide-lsp server is not running." };
    }
    const params = { command, arguments: [target] };
    try {
      if (/\.(rs|cu)$/.test(target.uri)) {
        await vscode.workspace.openTextDocument(vscode.Uri.parse(target.uri));
      }
      const method = "workspace/executeCommand";
      return await (token
        ? this.client.sendRequest<Answer>(method, params, token)
        : this.client.sendRequest<Answer>(method, params));
    } catch (error) {
      return { error: token?.isCancellationRequested ? "Stopped." : (error as Error).message };
    }
  }
}
