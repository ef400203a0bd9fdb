// The run view's page.

import type { FromView, ToView } from "../src/protocol";
import { make } from "./dom";
import { Form } from "./form";
import * as results from "./results";
import "./run.css";

declare function acquireVsCodeApi(): { postMessage(message: FromView): void };

const host = acquireVsCodeApi();
const form = new Form();
const [top, status, below] = [make("header"), make("div", { ariaLive: "polite" }), make("main")];
let shown: Extract<ToView, { kind: "result" }> | undefined;

function button(label: string, kind: Extract<FromView, { changes: unknown }>["kind"]): HTMLButtonElement {
  const onclick = (event: Event) => {
    event.preventDefault();
    host.postMessage({ kind, changes: form.changes });
  };
  return make("button", { type: kind === "run" ? "submit" : "button", onclick }, label);
}

const buttons = [
  button("Run", "run"),
  button("Debug", "debug"),
  button("Sanitize", "sanitize"),
  button("Save run…", "save"),
  button("Save .npy…", "export"),
];
const stop = make("button", { type: "button", hidden: true }, "Stop");
stop.onclick = () => {
  host.postMessage({ kind: "stop" });
};

function draw(): void {
  if (shown) {
    top.replaceChildren(results.headline(shown.result));
    below.replaceChildren(
      results.details(shown.result, shown.times, (file, line) => {
        host.postMessage({ kind: "open", file, line });
      }),
    );
  }
}

window.addEventListener("message", ({ data: message }: MessageEvent<ToView>) => {
  if (message.kind === "result") {
    shown = message;
    form.fill(message.result, message.keepsForm);
    document.body.classList.remove("stale");
    status.replaceChildren();
    draw();
  } else if (message.kind === "stale") {
    document.body.classList.add("stale");
    status.replaceChildren(results.notice("info", "The source or its settings have changed since this run."));
  } else {
    buttons.forEach((one) => (one.disabled = message.kind === "busy"));
    stop.hidden = message.kind !== "busy";
    if (message.kind === "idle" && message.error) {
      document.body.classList.add("stale");
      status.replaceChildren(results.notice("error", message.error));
    }
  }
});

document.body.append(
  top,
  make("form", {}, form.element, make("div", { className: "buttons" }, ...buttons, stop)),
  status,
  below,
);
// A canvas does not follow the theme by itself.
new MutationObserver(draw).observe(document.body, { attributeFilter: ["data-vscode-theme-id"] });
host.postMessage({ kind: "ready" });
