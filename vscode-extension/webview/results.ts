// What a run gave.

import type { Cells, Finding, Plot, RunResult, Summary } from "../src/protocol";
import type { Shown } from "../src/runMessages";
import { duration, make, notice, prose } from "./dom";
import * as plots from "./plots";
import type { ValueTable } from "./values";

type Open = (file: string, line: number) => void;

function finding({ severity, message, file, line }: Finding, open: Open): HTMLElement {
  if (!file || !line) {
    return notice(severity, message);
  }
  const onclick = () => {
    open(file, line);
  };
  return notice(severity, message, make("a", { href: "#", onclick }, `${file.split("/").pop() ?? ""}:${line}`));
}

function countBadge(kind: string, count: number | null, label: string): HTMLElement | false {
  return count !== null && count > 0 && make("span", { className: `badge ${kind}` }, `${count} ${label}`);
}

function drawn(cells: Cells, canvas: plots.Canvas): HTMLElement {
  const [rows] = cells.shape;
  return rows > 1 ? plots.heatMap(cells, canvas) : plots.line(cells, canvas);
}

function difference(cells: Cells, canvas: plots.Canvas): HTMLElement {
  const caption = make("div", { className: "scale" }, "Difference from the expected values");
  return make("div", { className: "difference" }, drawn(cells, { ...canvas, ink: "charts-orange" }), caption);
}

function output(name: string, summary: Summary, plot: Plot, values: ValueTable | undefined): HTMLElement {
  const { shape, type, fields, range, nan, infinite, unwritten } = summary;
  const size = shape.reduce((product, extent) => product * extent, 1);
  const readout = make("span", { className: "readout" });
  const facts = [`${shape.join(" × ")} ${fields.length ? `(${fields.join(", ")})` : type}`, range.join(" to ")];
  const canvas = { ink: "charts-blue", readout, pick: (index: number) => values?.goTo(index) };
  return make(
    "section",
    { className: "output" },
    make(
      "h2",
      {},
      make("code", {}, name),
      make("span", { className: "quiet" }, facts.filter(Boolean).join(" · ")),
      countBadge("nan", nan, "NaN"),
      countBadge("infinite", infinite, "infinite"),
      countBadge("unwritten", unwritten, "unwritten"),
      unwritten === null && make("span", { className: "quiet" }, "unwritten elements are not known"),
      readout,
    ),
    size > 1 &&
      make(
        "div",
        { className: "drawings" },
        drawn(plot, canvas),
        plot.difference && difference(plot.difference, canvas),
      ),
    values?.element,
  );
}

function time(timing: NonNullable<RunResult["timing"]>, times: number[]): HTMLElement {
  const [speed, peak] = [timing.gigabytes_per_second, timing.peak_gigabytes_per_second];
  const facts = [
    `${duration(timing.min_ms)} to ${duration(timing.max_ms)} in ${timing.launches} launches`,
    `${speed.toFixed(1)} GB/s${peak ? `, ${((speed / peak) * 100).toFixed(0)}% of the peak` : ""}`,
  ];
  const heading = make("h2", {}, "Time of each run", make("span", { className: "quiet" }, facts.join(" · ")));
  return make("section", { className: "time" }, heading, times.length > 1 && plots.history(times));
}

function verdict(result: RunResult): { text: string; kind: string } {
  const { timing, passed, complete, stopped, guessed, mismatches } = result;
  if (stopped) {
    return { text: "stopped", kind: "warning" };
  }
  if (!passed && guessed && !mismatches?.length) {
    return { text: "fault under a guessed launch", kind: "warning" };
  }
  if (!passed) {
    return { text: complete ? "has errors" : "failed", kind: "error" };
  }
  if (mismatches) {
    return { text: "as expected", kind: "passed" };
  }
  return { text: timing ? duration(timing.median_ms) : "ran", kind: "passed" };
}

export function headline({ subject, result }: Shown): HTMLElement {
  if (result === undefined) {
    return make("h1", {}, make("code", {}, subject.kernel ?? subject.run));
  }
  const { text, kind } = verdict(result);
  return make(
    "h1",
    {},
    make("code", {}, result.kernel),
    make("span", { className: `badge ${kind}` }, text),
    make("span", { className: "quiet" }, `on ${result.device}`),
  );
}

export function details(result: RunResult, times: number[], tables: Map<string, ValueTable>, open: Open): HTMLElement {
  const notes = [
    ...result.changes.map((one) => `Since the last run: ${one}.`),
    ...result.assumed.filter((one) => !one.includes(" = ")).map((one) => `Assumed: ${one}.`),
    `Compiler: ${result.compiler}.`,
  ];
  return make(
    "div",
    {},
    ...result.caveats.map((one) => notice("info", `${one.charAt(0).toUpperCase()}${one.slice(1)}.`)),
    ...[...result.objections, ...result.findings].map((one) => finding(one, open)),
    ...(result.mismatches ?? []).map((one) => notice("error", one)),
    ...Object.entries(result.summaries).map(
      ([name, summary]) => result.plots[name] && output(name, summary, result.plots[name], tables.get(name)),
    ),
    result.printed &&
      make("section", {}, make("h2", {}, "Printed"), make("pre", { className: "scroll" }, result.printed)),
    result.timing && time(result.timing, times),
    make("footer", { className: "quiet" }, ...notes.map((one) => make("p", {}, ...prose(one)))),
  );
}
