// The page of the tab that profiles or tunes a kernel.

import type { FromMeasureView, MeasureState, Profile, ToMeasureView, Tool, Typed } from "../src/measureMessages";
import { make, notice, prose } from "./dom";
import { bar, sweepSections } from "./measureSweep";
import "./run.css";
import "./measure.css";

declare function acquireVsCodeApi(): { postMessage(message: FromMeasureView): void };

type TextField = Exclude<keyof Typed, "againstSaved">;

const host = acquireVsCodeApi();
const list = (placeholder: string) => make("textarea", { placeholder, rows: 2, spellcheck: false });
const line = (placeholder: string) => make("input", { placeholder, spellcheck: false });
const inputs: Record<TextField, HTMLTextAreaElement | HTMLInputElement> = {
  vary: list("TILE=8,16,32\nblock=128,256"),
  args: list("n=4096"),
  fixed: list("SIDE=4096"),
  where: list("BM * BN / (TM * TN) <= 1024"),
  against: list("another kernel"),
  grid: line("automatic"),
  block: line("automatic"),
  shared: line("automatic"),
};
const againstSaved = make("input", { type: "checkbox" });
const title = make("h1");
const banners = make("div");
const form = make("form", { onsubmit: start });
const main = make("main");
let formTool: Tool | undefined;

function start(event: Event): void {
  event.preventDefault();
  const texts = Object.fromEntries(Object.entries(inputs).map(([name, input]) => [name, input.value]));
  const typed = { ...(texts as Record<TextField, string>), againstSaved: againstSaved.checked };
  host.postMessage({ kind: "start", typed });
}

function field(label: string, name: TextField): HTMLElement {
  return make("label", {}, make("span", {}, label), inputs[name]);
}

function row(...fields: HTMLElement[]): HTMLElement {
  return make("div", { className: "fields" }, ...fields);
}

function formFor(tool: Tool): HTMLElement[] {
  const geometry = row(field("Grid", "grid"), field("Block", "block"), field("Shared bytes", "shared"));
  if (tool === "profile") {
    const button = make("button", { type: "submit" }, "Profile");
    return [row(field("Arguments", "args")), geometry, make("div", { className: "buttons" }, button)];
  }
  const more = row(field("Constants for all", "fixed"), field("Only where", "where"), field("Compare with", "against"));
  const saved = make("label", { className: "choice" }, againstSaved, "Compare with the last save");
  return [
    row(field("Vary", "vary"), field("Arguments", "args")),
    make("details", {}, make("summary", {}, "More"), more, geometry),
    make("div", { className: "buttons" }, make("button", { type: "submit" }, "Tune"), saved),
  ];
}

function fill(typed: Typed): void {
  for (const [name, input] of Object.entries(inputs)) {
    input.value = typed[name as TextField];
    if (input instanceof HTMLTextAreaElement) {
      input.rows = Math.max(2, input.value.split("\n").length);
    }
  }
  againstSaved.checked = typed.againstSaved;
  // What has an effect must not be folded away.
  const details = form.querySelector("details");
  if (details) {
    details.open = [typed.fixed, typed.where, typed.against, typed.grid, typed.block, typed.shared].some(Boolean);
  }
}

function profileSections(profile: Profile): HTMLElement[] {
  const rows = profile.annotations.map(({ uri, line, code, share, details }) => {
    const onclick = (event: Event) => {
      event.preventDefault();
      host.postMessage({ kind: "open", uri, line });
    };
    const link = make("a", { href: "#", onclick }, `${decodeURIComponent(uri.split("/").pop() ?? "")}:${line + 1}`);
    const figures = details.map((detail) => make("div", { className: "quiet" }, detail));
    return make(
      "tr",
      {},
      make("td", {}, `${Math.round(100 * share)}%`),
      make("td", { className: "bars" }, bar(share, "info")),
      make("td", { className: "words" }, link, " ", make("code", {}, code), ...figures),
    );
  });
  const summary = profile.summary.map((text) => make("p", {}, ...prose(text)));
  return [
    make("section", { className: "summary" }, make("h2", {}, profile.headline), ...summary),
    make("section", {}, make("h2", {}, "Where the warps were sampled"), make("table", {}, ...rows)),
    make("footer", { className: "quiet" }, "The report for ncu-ui is ", make("code", {}, profile.report)),
  ];
}

function bannersOf({ step, error, outdated }: MeasureState): HTMLElement[] {
  const onclick = () => {
    host.postMessage({ kind: "stop" });
  };
  const stop = make("button", { type: "button", onclick }, "Stop");
  return [
    ...(step ? [make("div", { className: "progress" }, make("span", {}, step), stop)] : []),
    ...(error ? [notice("error", error)] : []),
    ...(outdated ? [notice("outdated", `Out of date: ${outdated}.`)] : []),
  ];
}

function show(state: MeasureState): void {
  if (formTool !== state.tool) {
    formTool = state.tool;
    form.replaceChildren(...formFor(state.tool));
  }
  title.textContent = state.title;
  inputs.against.placeholder = state.others.join("\n") || "another kernel";
  document.body.classList.toggle("stale", state.outdated !== undefined);
  banners.replaceChildren(...bannersOf(state));
  main.replaceChildren(
    ...(state.profile ? profileSections(state.profile) : []),
    ...(state.sweep ? sweepSections(state.sweep) : []),
  );
}

window.addEventListener("message", ({ data }: MessageEvent<ToMeasureView>) => {
  if (data.kind === "state") {
    show(data.state);
  } else {
    fill(data.typed);
  }
});
document.body.append(make("header", {}, title, banners), form, main);
host.postMessage({ kind: "ready" });
