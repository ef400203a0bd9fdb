// The launch as fields. An empty field is left to the server, and shows what that chose.

import type { RunResult } from "../src/protocol";
import type { Fields } from "../src/runMessages";
import { make } from "./dom";

const DEVICES = { "": "Default", gpu: "GPU", cpu: "CPU" };

function textField(name: string): HTMLInputElement {
  return make("input", { name, spellcheck: false });
}

function labelled(label: Node | string, field: HTMLElement): HTMLElement {
  return make("label", {}, make("span", {}, label), field);
}

function extents(numbers: number[] = []): string {
  return numbers.join(", ").replace(/(, 1)+$/, "");
}

function textOf(field: HTMLInputElement | HTMLSelectElement): string | undefined {
  const text = field.value.trim();
  return text === "" ? undefined : text;
}

export class Form {
  private readonly grid = textField("grid");
  private readonly block = textField("block");
  private readonly shared = textField("shared");
  private readonly on = make(
    "select",
    { name: "on" },
    ...Object.entries(DEVICES).map(([value, name]) => make("option", { value }, name)),
  );
  private arguments = new Map<string, HTMLInputElement>();
  private readonly argumentList = make("div", { className: "arguments" });
  readonly element = make(
    "div",
    { className: "fields" },
    make(
      "div",
      { className: "geometry" },
      labelled("Grid", this.grid),
      labelled("Block", this.block),
      labelled("Shared bytes", this.shared),
      labelled("Device", this.on),
    ),
    this.argumentList,
  );

  /** The server checks them, and says what is wrong. */
  get fields(): Fields {
    const args: Fields["args"] = {};
    for (const [name, field] of this.arguments) {
      const text = textOf(field);
      if (text !== undefined) {
        args[name] = text;
      }
    }
    return {
      grid: textOf(this.grid),
      block: textOf(this.block),
      shared: textOf(this.shared),
      on: textOf(this.on),
      args,
    };
  }

  set fields({ grid = "", block = "", shared = "", on = "", args }: Fields) {
    this.grid.value = grid;
    this.block.value = block;
    this.shared.value = shared;
    this.on.value = on === "auto" ? "" : on;
    this.arguments.clear();
    for (const [name, text] of Object.entries(args)) {
      this.arguments.set(name, Object.assign(textField(`arg:${name}`), { value: text }));
    }
  }

  /** Shows what a run has used. A field with text stays even if its parameter is gone, so that it can be cleared. */
  showChoices(result: RunResult | undefined): void {
    this.grid.placeholder = extents(result?.grid);
    this.block.placeholder = extents(result?.block);
    this.shared.placeholder = result?.shared_bytes.toString() ?? "";

    const chosen = result?.args ?? {};
    const names = new Set([...Object.keys(chosen), ...Object.keys(this.fields.args)]);
    this.arguments = new Map([...names].map((name) => [name, this.arguments.get(name) ?? textField(`arg:${name}`)]));
    const focused = document.hasFocus() ? document.activeElement : null;
    this.argumentList.replaceChildren();
    for (const [name, field] of this.arguments) {
      field.placeholder = chosen[name] ?? "";
      this.argumentList.append(labelled(make("code", {}, name), field));
    }
    (focused as HTMLElement | null)?.focus();
  }
}
