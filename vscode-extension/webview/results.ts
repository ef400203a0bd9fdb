// What a run gave.

import type { Finding, Plot, RunResult, Summary } from "../src/protocol";
import { duration, make, prose, short } from "./dom";
import * as plots from "./plots";

type Open = (file: string, line: number) => void;

export function notice(severity: string, message: string, link?: HTMLElement): HTMLElement {
  return make("p", { className: `notice ${severity}` }, ...prose(message), link && " ", link);
}

function finding({ severity, message, file, line }: Finding, open: Open): HTMLElement {
  if (!file || !line) {
    return notice(severity, message);
  }
  const onclick = () => {
    open(file, line);
  };
  return notice(severity, message, make("a", { href: "#", onclick }, `${file.split("/").pop() ?? ""}:${line}`));
}

function table({ width, rows }: Plot["table"], isMatrix: boolean): HTMLElement {
  const cell = (text: string | null) =>
    make(
      "td",
      {
        className: text === null ? "unwritten" : text.includes("nan") ? "nan" : "",
        title: text === null ? "No thread wrote it" : "",
      },
      text ?? "·",
    );
  const head = make(
    "tr",
    {},
    make("th"),
    ...(rows[0] ?? []).map((_, column) => make("th", {}, `${isMatrix ? "" : "+"}${column}`)),
  );
  const body = rows.map((row, index) =>
    make("tr", {}, make("th", {}, String(isMatrix ? index : index * width)), ...row.map(cell)),
  );
  return make("div", { className: "scroll" }, make("table", {}, head, ...body));
}

function output(name: string, summary: Summary, plot: Plot): HTMLElement {
  const { shape, type, fields, min, max, nan, unwritten } = summary;
  const [size, isMatrix, readout] = [
    shape.reduce((a, b) => a * b, 1),
    shape.length > 1,
    make("span", { className: "readout" }),
  ];
  const facts = [
    `${shape.join(" × ")} ${fields.length ? `(${fields.join(", ")})` : type}`,
    min !== null && `${short(min)} to ${short(max)}`,
  ];
  const shown = plot.table.rows.flat().length;
  return make(
    "section",
    { className: "output" },
    make(
      "h2",
      {},
      make("code", {}, name),
      make("span", { className: "quiet" }, facts.filter(Boolean).join(" · ")),
      nan > 0 && make("span", { className: "badge nan" }, `${nan} NaN`),
      Boolean(unwritten) && make("span", { className: "badge unwritten" }, `${unwritten ?? 0} unwritten`),
      unwritten === null && make("span", { className: "quiet" }, "unwritten elements are not known"),
      readout,
    ),
    size > 1 && (isMatrix ? plots.heatMap : plots.line)(plot, readout),
    make(
      "details",
      { open: size <= 64 },
      make("summary", {}, shown < size ? `First ${shown} values` : "Values"),
      table(plot.table, isMatrix),
    ),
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

export function headline({ kernel, device, timing, passed, complete, mismatches }: RunResult): HTMLElement {
  const verdict = passed
    ? mismatches
      ? "as expected"
      : timing
        ? duration(timing.median_ms)
        : "ran"
    : complete
      ? "has errors"
      : "failed";
  const badge = make("span", { className: `badge ${passed ? "passed" : "nan"}` }, verdict);
  return make("h1", {}, make("code", {}, kernel), badge, make("span", { className: "quiet" }, `on ${device}`));
}

export function details(result: RunResult, times: number[], open: Open): HTMLElement {
  const notes = [
    ...result.changes.map((one) => `Since the last run: ${one}.`),
    ...result.assumed.filter((one) => !one.includes(" = ")).map((one) => `Assumed: ${one}.`),
    `Compiler: ${result.compiler}.`,
  ];
  return make(
    "div",
    {},
    ...[...result.objections, ...result.findings].map((one) => finding(one, open)),
    ...(result.mismatches ?? []).map((one) => notice("error", one)),
    ...Object.entries(result.summaries).map(
      ([name, summary]) => result.plots[name] && output(name, summary, result.plots[name]),
    ),
    result.printed &&
      make("section", {}, make("h2", {}, "Printed"), make("pre", { className: "scroll" }, result.printed)),
    result.timing && time(result.timing, times),
    make("footer", { className: "quiet" }, ...notes.map((one) => make("p", {}, ...prose(one)))),
  );
}
