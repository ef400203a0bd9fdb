// What the server says of profiles and sweeps, and what passes between their tab and its page.

export interface Annotation {
  uri: string;
  line: number;
  code: string;
  share: number;
  brief: string;
  details: string[];
}

interface Dated {
  id: string;
  outdated: string | null;
  headline: string;
}

export interface Profile extends Dated {
  summary: string[];
  annotations: Annotation[];
  report: string;
}

export interface Variant {
  label: string;
  values: Record<string, string>;
  winner: boolean;
  microseconds: number | null;
  time: string;
  grid: number[] | null;
  block: number[] | null;
  resources: { registers: number; spill_store_bytes: number } | null;
  rejection: string | null;
  safety: string | null;
  output: string | null;
  status: string;
  notes: string[];
}

export interface Sweep extends Dated {
  job: string | null;
  finished: boolean;
  arguments: Record<string, string>;
  conclusions: string[];
  variants: Variant[];
}

export interface Proposal {
  vary: string[];
  others: string[];
}

export type Tool = "profile" | "tune";

/** The form, as it was typed. A list has one entry on each line. */
export interface Typed {
  args: string;
  grid: string;
  block: string;
  shared: string;
  vary: string;
  fixed: string;
  where: string;
  against: string;
  againstSaved: boolean;
}

export interface MeasureState {
  tool: Tool;
  title: string;
  /** The other kernels of the file. */
  others: string[];
  profile?: Profile;
  sweep?: Sweep;
  /** What is being done, while anything is. */
  step?: string;
  error?: string;
  outdated?: string;
}

export type ToMeasureView = { kind: "state"; state: MeasureState } | { kind: "typed"; typed: Typed };

export type FromMeasureView =
  { kind: "ready" } | { kind: "start"; typed: Typed } | { kind: "stop" } | { kind: "open"; uri: string; line: number };
