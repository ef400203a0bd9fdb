// One process of the server, and the language client that talks to it.

import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import * as vscode from "vscode";
import { CloseAction, ErrorAction, LanguageClient, type LanguageClientOptions } from "vscode-languageclient/node";

const START_MS = 120_000;
const SHUTDOWN_MS = 2000;
const EXIT_MS = 1000;

/** The status bar tells why a server is not running, so the library's own messages about that only go to the log. */
class Client extends LanguageClient {
  override error(message: string, data?: unknown, showNotification: boolean | "force" = true): void {
    super.error(message, data, this.isRunning() && showNotification);
  }
}

export class Connection {
  readonly client: LanguageClient;
  /** Resolves once the process is gone, or could not be started, with the reason. */
  readonly ended: Promise<string>;
  private readonly process: ChildProcess;
  private readonly unanswered = new Set<(error: Error) => void>();

  constructor(command: string, options: LanguageClientOptions) {
    const folder = vscode.workspace.workspaceFolders?.[0]?.uri.fsPath;
    this.process = spawn(command, ["serve"], { cwd: folder && existsSync(folder) ? folder : undefined });
    this.ended = once(this.process, "exit").then(
      ([code, signal]) => (signal ? `it was ended by ${String(signal)}` : `it ended with status ${String(code)}`),
      (error: unknown) => whyNotSpawned(error as NodeJS.ErrnoException),
    );
    void this.ended.then((reason) => {
      for (const reject of this.unanswered) {
        reject(new Error(`The oxide-lsp server did not answer: ${reason}.`));
      }
    });
    this.client = new Client("oxide-lsp", () => Promise.resolve(this.process), {
      ...options,
      errorHandler: {
        error: () => ({ action: ErrorAction.Continue, handled: true }),
        closed: () => ({ action: CloseAction.DoNotRestart, handled: true }),
      },
    });
  }

  /** Resolves once the server has answered, or else with the reason why it never will. */
  async start(): Promise<string | undefined> {
    if (this.process.pid === undefined) {
      return this.ended;
    }
    const started = this.client.start().then(
      () => undefined,
      () => this.end(),
    );
    const tooLate = sleep(START_MS, "it does not answer", { ref: false });
    return Promise.race([started, this.ended, tooLate]);
  }

  /** Unlike the library's, such a request also fails when the process is killed. */
  request<Answer>(method: string, params: object, token?: vscode.CancellationToken): Promise<Answer> {
    // The library would take a token that is undefined for a second parameter.
    const answer = token
      ? this.client.sendRequest<Answer>(method, params, token)
      : this.client.sendRequest<Answer>(method, params);
    return new Promise((resolve, reject) => {
      this.unanswered.add(reject);
      void answer.then(resolve, reject).finally(() => this.unanswered.delete(reject));
    });
  }

  /** A server that is too busy to shut down is killed. */
  async end(): Promise<string> {
    await this.client.stop(SHUTDOWN_MS).catch(() => undefined);
    await Promise.race([this.ended, sleep(EXIT_MS)]);
    this.process.kill("SIGKILL");
    return this.ended;
  }
}

function whyNotSpawned(error: NodeJS.ErrnoException): string {
  const reasons: Record<string, string> = { ENOENT: "there is no such program", EACCES: "it is not executable" };
  return reasons[error.code ?? ""] ?? error.message;
}
