// What the server sends. docs/protocol.md and docs/cli.md describe it.

import type { Location } from "vscode-languageclient";

/** That of the PTX and SASS documents, whose text the extension holds. */
export const LISTING_SCHEME = "oxide-listing";

export interface Target {
  uri: string;
  kernel?: string | null;
  run?: string | null;
  grid?: number[] | string | null;
  block?: number[] | string | null;
  shared?: number | string | null;
  args?: Record<string, unknown>;
  on?: string | null;
  arch?: string | null;
  compiler?: string;
  saved?: boolean;
  last_seen?: unknown;
  listing?: string;
  name?: string;
  expect?: boolean;
  out?: string;
  quiet?: boolean;
  job?: string;
  result?: string;
  index?: string;
  last_store?: { buffer: string; index: number };
}

export interface Failure {
  error: string;
}

export interface Finding {
  severity: "error" | "warning";
  code: string;
  message: string;
  file: string | null;
  line: number | null;
}

export interface Summary {
  type: string;
  fields: string[];
  shape: number[];
  range: string[];
  nan: number;
  infinite: number;
  unwritten: number | null;
}

export interface Table {
  width: number;
  row: number;
  column: number;
  rows: (string | null)[][];
  neighbours: Record<"up" | "down" | "left" | "right", number | null>;
}

export interface Cells {
  shape: [number, number];
  step: [number, number];
  low: (number | null)[];
  high: (number | null)[];
  marks: number[];
  labels: string[];
  range: string[];
  above_least: Pick<Cells, "low" | "high"> | null;
  /** For each cell, the flat index of the element that a click on it means. */
  elements: number[];
}

export interface Plot extends Cells {
  table: Table;
  /** The absolute errors, if the output is not as expected. */
  difference: Cells | null;
}

export interface RunProgress {
  job: string | null;
  step: string | null;
}

export interface RunResult {
  id: string;
  outdated: string | null;
  target: Target;
  kernel: string;
  device: string;
  compiler: string;
  grid: number[];
  block: number[];
  shared_bytes: number;
  args: Record<string, string>;
  assumed: string[];
  caveats: string[];
  guessed: boolean;
  objections: Finding[];
  findings: Finding[];
  mismatches: string[] | null;
  complete: boolean;
  stopped: boolean;
  passed: boolean;
  printed: string;
  changes: string[];
  timing: {
    median_ms: number;
    min_ms: number;
    max_ms: number;
    launches: number;
    gigabytes_per_second: number;
    peak_gigabytes_per_second: number;
  } | null;
  summaries: Record<string, Summary>;
  plots: Record<string, Plot>;
  text: string;
}

export interface Listing {
  uri: string;
  ptx: string;
  out_of_date: string | null;
  inputs: { uri: string; version: number | null }[];
  origins: { uri: string; line: number }[][];
  target: Target;
}

export interface Command {
  command: [string, ...string[]];
  cwd: string;
}

export interface DebugStart extends Command {
  kernel: string;
  adapter: [string, ...string[]] | null;
  configuration: Record<string, unknown>;
}

export interface Kernel {
  uri: string;
  range: { start: { line: number; character: number } };
  name: string;
  generic: boolean;
  summary: string | null;
  runs: string[];
}

export interface Features {
  features: string[];
  default_features: boolean;
  automatic: boolean;
}

export interface FeatureChoice extends Features {
  package: string;
  available: string[];
  settings_file: string | null;
}

export interface InstanceChoice {
  uri: string;
  kernel: string;
  parameters: string[];
  instances: { name: string; summary: string }[];
}

export interface Launches {
  definition: Location;
  locations: Location[];
}

export interface Status {
  compiler: string | null;
  arch: string;
  gpu: string | null;
  busy: boolean;
  cargo: Features | null;
}

export interface Overview {
  kernels: Kernel[];
  status: Status | null;
}

export interface SavedRun {
  name: string;
  uri: string;
  kernel: string;
  line: number;
}
