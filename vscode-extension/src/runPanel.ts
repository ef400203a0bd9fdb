// One tab that shows the runs of a kernel, and what its buttons do. webview/ draws it.

import { randomUUID } from "node:crypto";
import * as vscode from "vscode";
import type { Cost } from "./costProtocol";
import { Freshness, NO_ANSWER } from "./freshness";
import type { RunProgress, RunResult, Table, Target } from "./protocol";
import { afterRenames, type Renames } from "./renames";
import { keyOf, type RunMemory } from "./runMemory";
import type { Action, Fields, FromView, Shown, Status, Subject, ToView } from "./runMessages";
import { askForFolder, askHowToSave } from "./runQuestions";
import type { Server } from "./server";

interface Job {
  id: string;
  cancellation: vscode.CancellationTokenSource;
}

export class RunPanel {
  readonly freshness: Freshness;
  private status: Status = {};
  private job: Job | undefined;
  private isClosed = false;

  constructor(
    readonly tab: vscode.WebviewPanel,
    private shown: Shown,
    private readonly server: Server,
    private readonly memory: RunMemory,
  ) {
    this.freshness = new Freshness(
      server,
      () => ({ id: this.shown.result?.id, outdated: this.status.outdated }),
      (outdated) => {
        this.setStatus({ outdated });
      },
    );
    tab.webview.onDidReceiveMessage((message: FromView) => this.heard(message));
    tab.onDidDispose(() => {
      this.isClosed = true;
      this.job?.cancellation.cancel();
    });
    this.setStatus({ outdated: shown.result && NO_ANSWER });
  }

  get isBusy(): boolean {
    return this.job !== undefined;
  }

  isAbout(subject: Subject): boolean {
    return keyOf(subject) === keyOf(this.shown.subject);
  }

  /** Shows the remembered fields of a subject, with no result. */
  turnTo(subject: Subject): void {
    this.shown = { subject, times: [] };
    this.postShown(this.fields);
    this.setStatus({ outdated: undefined, error: undefined });
  }

  follow(renames: Renames): void {
    const uri = afterRenames(this.shown.subject.uri, renames);
    if (uri !== undefined) {
      this.shown = { ...this.shown, subject: { ...this.shown.subject, uri } };
      this.postShown();
    }
  }

  async run(): Promise<void> {
    this.setStatus({ isSuperseded: true });
    const fields = this.fields;
    const result = await this.execute<RunResult>("Running", "oxide.run", fields);
    if (result) {
      this.shown = { subject: this.shown.subject, result, times: this.memory.timesWith(result) };
      this.setStatus({ outdated: result.outdated ?? undefined });
      this.postShown();
      this.setStatus({ isSuperseded: false });
      void this.estimate(result, fields);
    }
  }

  /** A launch that has no estimate just gets no roofline. */
  private async estimate(result: RunResult, fields: Fields): Promise<void> {
    const { uri, kernel, run } = this.shown.subject;
    const cost = await this.server.send<Cost>("oxide.showCost", { uri, kernel, run, ...fields, quiet: true });
    if (this.shown.result === result && !("error" in cost)) {
      this.shown = { ...this.shown, cost };
      this.post({ kind: "cost", cost });
    }
  }

  showProgress({ job, step }: RunProgress): void {
    if (step !== null && job === this.job?.id && this.status.activity) {
      this.setStatus({ activity: { ...this.status.activity, step } });
    }
  }

  private get fields(): Fields {
    return this.memory.fields(this.shown.subject);
  }

  private get name(): string {
    const { subject, result } = this.shown;
    return subject.run ?? result?.kernel ?? subject.kernel ?? "kernel";
  }

  private setStatus(changes: Status): void {
    this.status = { ...this.status, ...changes };
    const notes = [this.status.activity && "running…", this.status.outdated && "out of date"].filter(Boolean);
    if (!this.isClosed) {
      this.tab.title = notes.length ? `Run: ${this.name} (${notes.join(", ")})` : `Run: ${this.name}`;
    }
    this.post({ kind: "status", status: this.status });
  }

  /** Without `fields`, the page keeps its own, in which the user may be typing. */
  private postShown(fields?: Fields): void {
    this.post({ kind: "shown", shown: this.shown, fields });
  }

  private post(message: ToView): void {
    if (!this.isClosed) {
      void this.tab.webview.postMessage(message);
    }
  }

  private async heard(message: FromView): Promise<void> {
    switch (message.kind) {
      case "ready":
        this.setStatus({});
        this.postShown(this.fields);
        return;
      case "typed":
        this.memory.keepFields(this.shown.subject, message.fields);
        return;
      case "action":
        return this.act(message.action);
      case "stop":
        return this.stop();
      case "page":
        return this.showPage(message.name, message.index);
      case "writer":
        return this.debugWriter(message.name, message.index);
      case "open":
        return openSource(message.file, message.line);
    }
  }

  private async act(action: Action): Promise<void> {
    switch (action) {
      case "run":
        return this.run();
      case "debug":
        await this.execute("Preparing to debug", "oxide.debug", this.fields);
        return;
      case "sanitize":
        await this.execute("Sanitizing", "oxide.sanitize", this.fields);
        return;
      case "save":
        return this.save();
      case "export":
        return this.saveOutputs();
    }
  }

  /** Opens the debugger at the last store to an element, in the launch of the result and not that of the fields. */
  private async debugWriter(buffer: string, index: number): Promise<void> {
    const target = this.shown.result?.target;
    if (target) {
      const { grid, block, shared, args } = target;
      const launch = { grid, block, shared, args, last_store: { buffer, index } };
      await this.execute(`Finding who wrote ${buffer}[${index}] in`, "oxide.debug", launch);
    }
  }

  private async save(): Promise<void> {
    const { subject, result } = this.shown;
    const how = await askHowToSave(subject, result?.complete ?? false);
    if (how === undefined) {
      return;
    }
    const launch = how.withOutputs ? { result: result?.id, expect: true } : this.fields;
    const saved = await this.execute("Saving", "oxide.saveRun", { ...launch, name: how.name }, subject);
    if (saved && how.name === subject.run) {
      this.memory.keepFields(subject, undefined); // they are the saved run's own now
      this.postShown(this.fields);
    }
  }

  private async saveOutputs(): Promise<void> {
    const { subject, result } = this.shown;
    const out = await askForFolder(subject);
    if (out !== undefined) {
      await this.execute("Saving the outputs of", "oxide.saveOutputs", { result: result?.id, out }, subject);
    }
  }

  private async showPage(name: string, index: string): Promise<void> {
    const { subject, result } = this.shown;
    const target = { uri: subject.uri, result: result?.id, name, index, quiet: true };
    const table = await this.server.send<Table>("oxide.values", target);
    if (this.shown.result === result) {
      this.post({ kind: "table", name, table });
    }
  }

  /** Shows a command's progress and its error. It has no answer if it fails, or if a later one has taken its place. */
  private async execute<Answer extends object>(
    verb: string,
    command: string,
    more: Omit<Target, "uri">,
    { uri, kernel, run }: Subject = this.shown.subject,
  ): Promise<Answer | undefined> {
    this.job?.cancellation.cancel();
    const job = { id: randomUUID(), cancellation: new vscode.CancellationTokenSource() };
    this.job = job;
    this.setStatus({ activity: { job: job.id, title: `${verb} ${this.name}` }, error: undefined });
    const target = { uri, kernel, run, ...more, job: job.id, quiet: true };
    const answer = await this.server.execute<object>(command, target, job.cancellation.token);
    if (this.job !== job) {
      return undefined;
    }
    this.job = undefined;
    const error = "error" in answer ? answer.error : undefined;
    this.setStatus({ activity: undefined, error });
    return error === undefined ? (answer as Answer) : undefined;
  }

  /** A run that is stopped still answers, with where it was. Anything else is cancelled. */
  private async stop(): Promise<void> {
    const job = this.job;
    if (job === undefined) {
      return;
    }
    const target = { uri: this.shown.subject.uri, job: job.id, quiet: true };
    const answer = await this.server.send<{ stopped: number }>("oxide.stop", target);
    if ("error" in answer || answer.stopped === 0) {
      job.cancellation.cancel();
    }
  }
}

async function openSource(file: string, line: number): Promise<void> {
  const selection = new vscode.Range(line - 1, 0, line - 1, 0);
  await vscode.window.showTextDocument(vscode.Uri.file(file), { viewColumn: vscode.ViewColumn.One, selection });
}
