// What passes between the extension and the page of a run view.

import type { Cost } from "./costProtocol";
import type { RunResult, Table } from "./protocol";

/** What a view runs. */
export interface Subject {
  uri: string;
  kernel?: string;
  run?: string;
  /** It is the case of a finding, whose launch must not replace what the user has typed for the kernel. */
  isCase: boolean;
}

/** The text in a view's fields. Only the server parses it. An empty one is left out. */
export interface Fields {
  grid?: string;
  block?: string;
  shared?: string;
  on?: string;
  args: Record<string, string>;
}

/** VS Code keeps this over a reload. */
export interface Shown {
  subject: Subject;
  result?: RunResult;
  /** The estimate for the same fields as the result, once it has come. */
  cost?: Cost;
  /** In milliseconds, of the runs like it. */
  times: number[];
}

export interface Status {
  /** What is in progress. */
  activity?: { job: string; title: string; step?: string };
  /** Why the result may not be what a run would give now. */
  outdated?: string;
  /** Why the last button did nothing. */
  error?: string;
  /** The result is not that of the last run, which is in progress or could not be made. */
  isSuperseded?: boolean;
}

export type Action = "run" | "debug" | "sanitize" | "save" | "export";

export type ToView =
  | { kind: "shown"; shown: Shown; fields?: Fields }
  | { kind: "cost"; cost: Cost }
  | { kind: "status"; status: Status }
  | { kind: "table"; name: string; table: Table | { error: string } };

export type FromView =
  | { kind: "ready" | "stop" }
  | { kind: "typed"; fields: Fields }
  | { kind: "action"; action: Action }
  | { kind: "open"; file: string; line: number }
  | { kind: "page"; name: string; index: string }
  | { kind: "writer"; name: string; index: number };
