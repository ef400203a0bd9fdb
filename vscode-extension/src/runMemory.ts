// What is remembered of each kernel's runs, also over a reload: the text of its fields, and its times.

import * as vscode from "vscode";
import type { RunResult, Target } from "./protocol";
import { afterRenames, type Renames } from "./renames";
import type { Fields, Subject } from "./runMessages";

const MOST_TIMES = 50;
const FIELDS = "fields ";

export function subjectOf(target: Target): Subject {
  const uri = vscode.Uri.parse(target.uri).toString();
  const isCase = Boolean(target.grid ?? target.block ?? Object.keys(target.args ?? {}).length);
  return { uri, kernel: target.kernel ?? undefined, run: target.run ?? undefined, isCase };
}

export function keyOf({ uri, kernel, run, isCase }: Subject): string {
  return JSON.stringify([uri, kernel, run, isCase]);
}

function subjectOfKey(key: string): Subject {
  const [uri, kernel, run, isCase] = JSON.parse(key) as [string, string | null, string | null, boolean];
  return { uri, kernel: kernel ?? undefined, run: run ?? undefined, isCase };
}

/** The launch that a target spells out, as a user would type it. */
export function fieldsOf({ grid, block, shared, on, args = {} }: Target): Fields {
  const extents = (given: Target["grid"]) => (Array.isArray(given) ? given.join(", ") : (given ?? undefined));
  const text = (given: unknown) => (typeof given === "string" ? given : JSON.stringify(given));
  return {
    grid: extents(grid),
    block: extents(block),
    shared: shared?.toString(),
    on: on ?? undefined,
    args: Object.fromEntries(Object.entries(args).map(([name, given]) => [name, text(given)])),
  };
}

export class RunMemory {
  constructor(private readonly store: vscode.Memento) {}

  fields(subject: Subject): Fields {
    return this.store.get<Fields>(FIELDS + keyOf(subject)) ?? { args: {} };
  }

  keepFields(subject: Subject, fields: Fields | undefined): void {
    void this.store.update(FIELDS + keyOf(subject), fields);
  }

  /** What was typed for a kernel stays with it. */
  follow(renames: Renames): void {
    for (const key of this.store.keys().filter((each) => each.startsWith(FIELDS))) {
      const subject = subjectOfKey(key.slice(FIELDS.length));
      const uri = afterRenames(subject.uri, renames);
      if (uri !== undefined) {
        this.keepFields({ ...subject, uri }, this.fields(subject));
        this.keepFields(subject, undefined);
      }
    }
  }

  /** Adds a run's time to the earlier ones. Times are comparable only for one kernel, device and size. */
  timesWith({ target, kernel, device, args, timing }: RunResult): number[] {
    if (!timing) {
      return [];
    }
    const key = `times ${target.uri} ${kernel}`;
    const kind = JSON.stringify([device, args]);
    const before = this.store.get<{ kind: string; times: number[] }>(key);
    const earlier = before?.kind === kind ? before.times : [];
    const times = [...earlier, timing.median_ms].slice(-MOST_TIMES);
    void this.store.update(key, { kind, times });
    return times;
  }
}
