// The run view's page.

import type { Action, Fields, FromView, Shown, Status, ToView } from "../src/runMessages";
import { Banners } from "./banners";
import { make } from "./dom";
import { Form } from "./form";
import * as results from "./results";
import * as roofline from "./roofline";
import { ValueTable } from "./values";
import "./run.css";

declare function acquireVsCodeApi(): { postMessage(message: FromView): void; setState(state: Shown): void };

const host = acquireVsCodeApi();
const form = new Form();
const banners = new Banners(() => {
  host.postMessage({ kind: "stop" });
});
const title = make("div");
const main = make("main");
const estimate = make("aside");
const tables = new Map<string, ValueTable>();
let shown: Shown | undefined;
let status: Status = {};

function button(label: string, action: Action): HTMLButtonElement {
  const onclick = (event: Event) => {
    event.preventDefault();
    host.postMessage({ kind: "action", action });
  };
  return make("button", { type: action === "run" ? "submit" : "button", onclick }, label);
}

const saveOutputs = button("Save .npy…", "export");
const buttons = [
  button("Run", "run"),
  button("Debug", "debug"),
  button("Sanitize", "sanitize"),
  button("Save run…", "save"),
  saveOutputs,
];

function openSource(file: string, line: number): void {
  host.postMessage({ kind: "open", file, line });
}

function draw(): void {
  if (shown === undefined) {
    return;
  }
  title.replaceChildren(results.headline(shown));
  main.replaceChildren(shown.result ? results.details(shown.result, shown.times, tables, openSource) : "");
  estimate.replaceChildren(shown.cost ? roofline.estimate(shown.cost) : "");
}

function show(next: Shown, fields: Fields | undefined): void {
  shown = next;
  host.setState(next);
  if (fields) {
    form.fields = fields;
  }
  form.showChoices(next.result);
  tables.clear();
  for (const [name, plot] of Object.entries(next.result?.plots ?? {})) {
    const askForPage = (index: string) => {
      host.postMessage({ kind: "page", name, index });
    };
    const findWriter = (index: number) => {
      host.postMessage({ kind: "writer", name, index });
    };
    const shape = next.result?.summaries[name]?.shape ?? [];
    tables.set(name, new ValueTable(name, shape, plot.table, askForPage, findWriter));
  }
  draw();
}

function showStatus(): void {
  banners.show(status);
  document.body.classList.toggle("stale", status.outdated !== undefined || status.isSuperseded === true);
  for (const each of buttons) {
    each.disabled = status.activity !== undefined;
  }
  saveOutputs.disabled ||= tables.size === 0;
}

window.addEventListener("message", ({ data: message }: MessageEvent<ToView>) => {
  if (message.kind === "table") {
    tables.get(message.name)?.show(message.table);
    return;
  }
  if (message.kind === "cost") {
    shown &&= { ...shown, cost: message.cost };
    estimate.replaceChildren(roofline.estimate(message.cost));
    return;
  }
  if (message.kind === "shown") {
    show(message.shown, message.fields);
  } else {
    status = message.status;
  }
  showStatus();
});

form.element.oninput = () => {
  host.postMessage({ kind: "typed", fields: form.fields });
};
document.body.append(
  make("header", {}, title, banners.element),
  make("form", {}, form.element, make("div", { className: "buttons" }, ...buttons)),
  main,
  estimate,
);
// A canvas does not follow the theme by itself.
new MutationObserver(draw).observe(document.body, { attributeFilter: ["data-vscode-theme-id"] });
host.postMessage({ kind: "ready" });
