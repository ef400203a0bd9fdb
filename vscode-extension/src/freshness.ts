// Whether a result that a tab shows still holds. It is out of date unless a live server says otherwise.

import * as vscode from "vscode";
import type { Server } from "./server";

const NO_SERVER = "the server is not running, so it cannot tell what has changed since this run";
export const NO_ANSWER = "the server has not yet said whether anything has changed since this run";
// The server is asked this often, since no event tells of every file that a run has read.
const HEARTBEAT_MS = 1000;
const PATIENCE_MS = 5000;
const PATIENCE_AFTER_EDIT_MS = 300;

export interface ShownResult {
  /** The id that the server gave it. There is none while nothing is shown. */
  id: string | undefined;
  outdated: string | undefined;
}

export class Freshness {
  /** The question to the server that is waiting for its answer. */
  private question: symbol | undefined;

  constructor(
    private readonly server: Server,
    private readonly shown: () => ShownResult,
    private readonly mark: (outdated: string | undefined) => void,
  ) {}

  get isAwaitingAnswer(): boolean {
    return this.question !== undefined;
  }

  /** The result is marked unless the server says in time that it holds. */
  async confirm(patienceMs: number): Promise<void> {
    const { id } = this.shown();
    if (id === undefined) {
      return;
    }
    const question = Symbol();
    this.question = question;
    const settle = (outdated: string | undefined) => {
      const shown = this.shown();
      if (this.question === question && shown.id === id && outdated !== shown.outdated) {
        this.mark(outdated);
      }
    };
    const timer = setTimeout(() => {
      settle(this.shown().outdated ?? NO_ANSWER);
    }, patienceMs);
    const asked = this.server.ask<{ outdated: string | null }>("oxide/runState", { id });
    const answer = await asked.catch(() => ({ outdated: NO_ANSWER }));
    clearTimeout(timer);
    settle(answer ? (answer.outdated ?? undefined) : NO_SERVER);
    if (this.question === question) {
      this.question = undefined;
    }
  }
}

/** Confirms the results of some tabs after each edit, when the server starts or stops, and at short intervals. */
export function keepConfirming(server: Server, tabs: () => Iterable<{ freshness: Freshness }>): vscode.Disposable {
  const confirmAll = () => {
    for (const { freshness } of tabs()) {
      void freshness.confirm(PATIENCE_AFTER_EDIT_MS);
    }
  };
  server.on("state", confirmAll);
  const heartbeat = setInterval(() => {
    for (const { freshness } of tabs()) {
      if (!freshness.isAwaitingAnswer) {
        void freshness.confirm(PATIENCE_MS);
      }
    }
  }, HEARTBEAT_MS);
  return vscode.Disposable.from(
    new vscode.Disposable(() => {
      clearInterval(heartbeat);
    }),
    vscode.workspace.onDidChangeTextDocument(({ document, contentChanges }) => {
      if (contentChanges.length && ["file", "untitled"].includes(document.uri.scheme)) {
        setTimeout(confirmAll); // the language client must send the edit first
      }
    }),
  );
}
