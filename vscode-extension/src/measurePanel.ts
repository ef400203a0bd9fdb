// One tab that profiles or tunes a kernel. webview/measure.ts draws it.

import { randomUUID } from "node:crypto";
import * as vscode from "vscode";
import { Freshness } from "./freshness";
import type {
  Annotation,
  FromMeasureView,
  MeasureState,
  Profile,
  Proposal,
  Sweep,
  ToMeasureView,
  Tool,
  Typed,
} from "./measureMessages";
import type { RunProgress, Target } from "./protocol";
import type { Server } from "./server";

const VERBS = { profile: "Profile", tune: "Tune" };

export class MeasurePanel {
  readonly freshness: Freshness;
  private state: MeasureState;
  private job: string | undefined;
  private isClosed = false;

  constructor(
    readonly tab: vscode.WebviewPanel,
    tool: Tool,
    private readonly subject: Target,
    private typed: Typed,
    private readonly server: Server,
    private readonly onChange: (typed: Typed) => void,
  ) {
    this.state = { tool, title: `${VERBS[tool]}: ${subject.run ?? subject.kernel ?? "kernel"}`, others: [] };
    this.freshness = new Freshness(
      server,
      () => ({ id: (this.state.profile ?? this.state.sweep)?.id, outdated: this.state.outdated }),
      (outdated) => {
        this.update({ outdated });
      },
    );
    tab.webview.onDidReceiveMessage((message: FromMeasureView) => this.heard(message));
    tab.onDidDispose(() => {
      this.isClosed = true;
      void this.stop();
    });
    this.update({});
  }

  /** A profile's figures for the source lines, while they hold. */
  get annotations(): Annotation[] {
    return this.state.outdated === undefined ? (this.state.profile?.annotations ?? []) : [];
  }

  /** Fills the form with what the server would vary, unless the user has typed something there. */
  async propose(): Promise<void> {
    const proposal = this.job === undefined ? await this.execute<Proposal>("oxide.tune", {}) : undefined;
    if (proposal) {
      const { vary, against, againstSaved } = this.typed;
      this.typed = { ...this.typed, vary: vary || against || againstSaved ? vary : proposal.vary.join("\n") };
      this.post({ kind: "typed", typed: this.typed });
      this.update({ others: proposal.others });
    }
  }

  async start(): Promise<void> {
    this.update({ profile: undefined, sweep: undefined, outdated: undefined });
    if (this.state.tool === "profile") {
      const profile = await this.execute<Profile>("oxide.profile", launchOf(this.typed));
      if (profile) {
        this.update({ profile, outdated: profile.outdated ?? undefined });
      }
    } else {
      const sweep = await this.execute<Sweep>("oxide.tune", { ...launchOf(this.typed), sweep: sweepOf(this.typed) });
      if (sweep) {
        this.update({ sweep, outdated: sweep.outdated ?? undefined });
      }
    }
  }

  showProgress({ job, step }: RunProgress): void {
    if (job === this.job && step !== null) {
      this.update({ step });
    }
  }

  showSweepSoFar(sweep: Sweep): void {
    if (sweep.job === this.job) {
      this.update({ sweep, outdated: sweep.outdated ?? undefined });
    }
  }

  private update(changes: Partial<MeasureState>): void {
    this.state = { ...this.state, ...changes };
    if (!this.isClosed) {
      const { title, outdated } = this.state;
      this.tab.title = outdated ? `${title} (out of date)` : title;
      this.post({ kind: "state", state: this.state });
      this.onChange(this.typed);
    }
  }

  private post(message: ToMeasureView): void {
    if (!this.isClosed) {
      void this.tab.webview.postMessage(message);
    }
  }

  private async heard(message: FromMeasureView): Promise<void> {
    switch (message.kind) {
      case "ready":
        this.update({});
        this.post({ kind: "typed", typed: this.typed });
        return;
      case "start":
        this.typed = message.typed;
        return this.start();
      case "stop":
        return this.stop();
      case "open": {
        const selection = new vscode.Range(message.line, 0, message.line, 0);
        await vscode.window.showTextDocument(vscode.Uri.parse(message.uri), {
          viewColumn: vscode.ViewColumn.One,
          selection,
        });
      }
    }
  }

  /** It has no answer if it fails, or if a later command has taken its place. */
  private async execute<Answer extends object>(command: string, more: object): Promise<Answer | undefined> {
    void this.stop();
    const job = randomUUID();
    this.job = job;
    this.update({ step: "starting", error: undefined });
    const answer = await this.server.execute<Answer>(command, { ...this.subject, ...more, job, quiet: true });
    if (this.job !== job) {
      return undefined;
    }
    this.job = undefined;
    this.update({ step: undefined, error: "error" in answer ? answer.error : undefined });
    return "error" in answer ? undefined : answer;
  }

  /** A sweep that is stopped still answers, with the variants that it has tried. */
  private async stop(): Promise<void> {
    if (this.job !== undefined) {
      await this.server.send("oxide.stop", { uri: this.subject.uri, job: this.job, quiet: true });
    }
  }
}

function linesOf(text: string): string[] {
  return text
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);
}

/** Values stay text, since only the server parses them. */
function launchOf({ args, grid, block, shared }: Typed): Omit<Target, "uri"> {
  const pairs = linesOf(args).map((line): [string, string] => {
    const [name = "", ...value] = line.split("=");
    return [name.trim(), value.join("=").trim()];
  });
  const given = (text: string) => text.trim() || undefined;
  return { args: Object.fromEntries(pairs), grid: given(grid), block: given(block), shared: given(shared) };
}

function sweepOf({ vary, fixed, where, against, againstSaved }: Typed): object {
  return {
    vary: linesOf(vary),
    fixed: linesOf(fixed),
    where: linesOf(where),
    against: linesOf(against),
    against_saved: againstSaved,
  };
}
