// The connection to the server, which outlives its restarts.

import * as vscode from "vscode";
import type { LanguageClientOptions, Middleware, StaticFeature } from "vscode-languageclient/node";
import { Connection } from "./connection";
import type { Proposal, Sweep } from "./measureMessages";
import type {
  Command,
  DebugStart,
  Failure,
  FeatureChoice,
  InstanceChoice,
  Launches,
  Listing,
  RunProgress,
  Target,
} from "./protocol";
import { LISTING_SCHEME } from "./protocol";
import { type State, troubleOf } from "./serverState";

interface Events {
  runProgress: RunProgress;
  tuningProposal: Proposal;
  tuningResult: Sweep;
  startDebugger: DebugStart;
  runInTerminal: Command;
  listingChanged: Listing;
  pickInstance: InstanceChoice;
  chooseFeatures: FeatureChoice;
  showLaunches: Launches;
  changed: unknown;
  /** This one is not the server's. Whatever a server has said before it is unconfirmed. */
  state: State;
}

export function isSource({ languageId, fileName }: vscode.TextDocument): boolean {
  return ["rust", "cuda-cpp"].includes(languageId) || /\.cuh?$/.test(fileName);
}

/** The active source file, or else one that is visible, as beside its PTX. */
export function sourceInView(): vscode.Uri | undefined {
  const editors = [vscode.window.activeTextEditor, ...vscode.window.visibleTextEditors];
  return editors.find((editor) => editor && isSource(editor.document))?.document.uri;
}

export class Server {
  private connection: Connection | undefined;
  private currentState: State = { kind: "starting" };
  /** Counts the starts and stops, so that one which is overtaken by the next gives up. */
  private turn = 0;
  private earlierEnded: Promise<unknown> = Promise.resolve();
  private starting: Promise<void> = Promise.resolve();
  private output: vscode.OutputChannel | undefined;
  private readonly listeners = new Map<keyof Events, ((value: never) => unknown)[]>();
  private readonly takenOver = new Map<string, (target: Target) => Promise<void>>();
  readonly middleware: Middleware = {
    executeCommand: (command, args, next) => {
      const handler = this.takenOver.get(command);
      return handler ? handler(args[0] as Target) : (next(command, args) as unknown);
    },
  };

  get state(): State {
    return this.currentState;
  }

  get isRunning(): boolean {
    return this.state.kind === "running";
  }

  on<Name extends keyof Events>(name: Name, listener: (value: Events[Name]) => unknown): void {
    this.listeners.set(name, [...(this.listeners.get(name) ?? []), listener]);
  }

  /** A lens or a code action with this command of the server's goes to the handler instead. */
  takeOver(command: string, handler: (target: Target) => Promise<void>): void {
    this.takenOver.set(command, handler);
  }

  /** Does what a lens with this command would. */
  async perform(command: string, target: Target): Promise<void> {
    const handler = this.takenOver.get(command);
    await (handler ? handler(target) : this.execute(command, target));
  }

  private emit<Name extends keyof Events>(name: Name, value: Events[Name]): void {
    for (const listener of this.listeners.get(name) ?? []) {
      listener(value as never);
    }
  }

  private enter(state: State): void {
    this.currentState = state;
    this.emit("state", state);
    this.emit("changed", undefined);
  }

  /** Ends the server that there is, and starts the program that `find` gives. */
  start(find: () => Promise<string | undefined>): Promise<void> {
    const stopped = this.stop({ kind: "starting" });
    const turn = this.turn;
    this.starting = stopped.then(find).then(async (command) => {
      if (turn !== this.turn) {
        return;
      }
      if (command === undefined) {
        this.enter({ kind: "off" });
      } else {
        await this.connect(command);
      }
    });
    return this.starting;
  }

  private async connect(command: string): Promise<void> {
    const connection = new Connection(command, this.options());
    this.connection = connection;
    const isCurrent = () => this.connection === connection;
    connection.client.registerFeature(this.capabilities());
    for (const name of this.notifications()) {
      connection.client.onNotification(`oxide/${name}`, (value: Events[typeof name]) => {
        if (isCurrent()) {
          this.emit(name, value);
        }
      });
    }
    const failure = await connection.start();
    if (!isCurrent()) {
      return;
    }
    if (failure !== undefined) {
      await this.stop({ kind: "failed", command, reason: failure });
      return;
    }
    this.enter({ kind: "running" });
    void connection.ended.then((reason) => (isCurrent() ? this.stop({ kind: "stopped", reason }) : undefined));
  }

  private options(): LanguageClientOptions {
    this.output ??= vscode.window.createOutputChannel("oxide-lsp");
    return {
      documentSelector: [
        { scheme: "file", language: "rust" },
        { scheme: "file", pattern: "**/*.{cu,cuh}" },
        { scheme: "file", pattern: "**/*.{ptx,sass}" },
        { scheme: "file", pattern: "**/oxide-{lsp,runs}.toml" },
        { scheme: "untitled", language: "rust" },
        { scheme: "untitled", language: "cuda-cpp" },
        { scheme: LISTING_SCHEME },
      ],
      middleware: this.middleware,
      outputChannel: this.output,
      initializationOptions: { trusted: vscode.workspace.isTrusted },
      // eslint-disable-next-line @typescript-eslint/no-deprecated -- the server also pulls its settings
      synchronize: { configurationSection: "oxide-lsp" },
    };
  }

  private notifications(): (keyof Events)[] {
    return [...this.listeners.keys()].filter((name) => name !== "state");
  }

  private capabilities(): StaticFeature {
    const oxide = Object.fromEntries([...this.notifications(), "listingDocuments"].map((name) => [name, true]));
    return {
      fillClientCapabilities(given) {
        given.experimental = { oxide };
      },
      initialize: () => undefined,
      getState: () => ({ kind: "static" }),
      clear: () => undefined,
    };
  }

  /** Resolves once no process of the server is left. `state` holds from now on. */
  async stop(state?: State): Promise<void> {
    this.turn += 1;
    const ended = Promise.all([this.earlierEnded, this.connection?.end()]);
    this.earlierEnded = ended;
    this.connection = undefined;
    if (state) {
      this.enter(state);
    }
    await ended;
  }

  /** Tells the user why the server is not running, with a button for the way on. */
  async explainTrouble(): Promise<void> {
    const trouble = troubleOf(this.state);
    if (trouble === undefined) {
      return;
    }
    const { message, wayOn } = trouble;
    const isFault = ["failed", "stopped"].includes(this.state.kind);
    const show = isFault ? vscode.window.showErrorMessage : vscode.window.showInformationMessage;
    if ((await show(message, ...(wayOn ? [wayOn.title] : []))) && wayOn) {
      await vscode.commands.executeCommand(wayOn.command, ...((wayOn.arguments ?? []) as unknown[]));
    }
  }

  /** The URI that a palette command acts on. If it cannot act, the user is told why. */
  activeSource(): string | undefined {
    const uri = sourceInView();
    if (uri === undefined) {
      void vscode.window.showInformationMessage("Open a file with kernels first.");
    } else if (!this.isRunning) {
      void this.explainTrouble();
    }
    return this.isRunning ? uri?.toString() : undefined;
  }

  /** There is no answer if the server is not running, or stops meanwhile. */
  async ask<Answer>(method: string, params: object): Promise<Answer | undefined> {
    const connection = this.isRunning ? this.connection : undefined;
    try {
      return await connection?.request<Answer>(method, params);
    } catch (error) {
      if (connection?.client.isRunning()) {
        throw error;
      }
      return undefined;
    }
  }

  /** A command about a source file needs it to be open. */
  async execute<Answer>(command: string, target: Target, token?: vscode.CancellationToken): Promise<Answer | Failure> {
    try {
      if (/\.(rs|cu)$/.test(target.uri)) {
        await vscode.workspace.openTextDocument(vscode.Uri.parse(target.uri));
      }
    } catch (error) {
      return { error: (error as Error).message };
    }
    return this.send(command, target, token);
  }

  /** The same for a command that needs no open file. It waits for a server that is starting. */
  async send<Answer>(command: string, target: Target, token?: vscode.CancellationToken): Promise<Answer | Failure> {
    let awaited: Promise<void> | undefined;
    while (awaited !== this.starting) {
      awaited = this.starting;
      await awaited;
    }
    if (!this.isRunning || this.connection === undefined) {
      if (!target.quiet) {
        void this.explainTrouble();
      }
      return { error: troubleOf(this.state)?.message ?? "The oxide-lsp server is not running." };
    }
    try {
      return await this.connection.request<Answer>("workspace/executeCommand", { command, arguments: [target] }, token);
    } catch (error) {
      return { error: token?.isCancellationRequested ? "Stopped." : (error as Error).message };
    }
  }
}
