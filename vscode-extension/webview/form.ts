// The launch as fields. An empty field is left to the server, and shows what that chose.

import type { RunResult, Target } from "../src/protocol";
import { make } from "./dom";

const DEVICES = { "": "Default", gpu: "GPU", cpu: "CPU" };

function extents(numbers: number[] | string): string {
  if (typeof numbers === "string") {
    return numbers;
  }
  return numbers.join(", ").replace(/(, 1)+$/, "");
}

export class Form {
  readonly element = make("div", { className: "fields" });
  private readonly inputs = new Map<string, HTMLInputElement>();
  private readonly on = make(
    "select",
    { name: "on" },
    ...Object.entries(DEVICES).map(([value, name]) => make("option", { value }, name)),
  );

  fill(result: RunResult, keepsText: boolean): void {
    const { grid, block, shared, args = {}, on } = result.target;
    const field = (key: string, label: Node | string, placeholder: string, given: unknown): HTMLElement => {
      const fresh = given == null ? "" : typeof given === "string" ? given : JSON.stringify(given);
      const input = this.inputs.get(key) ?? make("input", { name: key, spellcheck: false });
      this.inputs.set(key, Object.assign(input, { placeholder, value: keepsText ? input.value : fresh }));
      return make("label", {}, make("span", {}, label), input);
    };
    const focused = document.activeElement;
    this.on.value = keepsText ? this.on.value : on === "auto" ? "" : (on ?? "");
    this.element.replaceChildren(
      make(
        "div",
        { className: "geometry" },
        field("grid", "Grid", extents(result.grid), grid && extents(grid)),
        field("block", "Block", extents(result.block), block && extents(block)),
        field("shared", "Shared bytes", String(result.shared_bytes), shared),
        make("label", {}, make("span", {}, "Device"), this.on),
      ),
      make(
        "div",
        { className: "arguments" },
        ...Object.entries(result.args).map(([name, text]) =>
          field(`arg:${name}`, make("code", {}, name), text, args[name]),
        ),
      ),
    );
    (focused as HTMLElement | null)?.focus();
  }

  /** The server checks them, and says what is wrong. */
  get changes(): Omit<Target, "uri"> {
    const given = [...this.inputs].filter(([, input]) => input.isConnected && input.value.trim());
    const texts = new Map(given.map(([key, input]) => [key, input.value.trim()]));
    const args = Object.fromEntries(
      [...texts].filter(([key]) => key.startsWith("arg:")).map(([key, text]) => [key.slice(4), text]),
    );
    return {
      grid: texts.get("grid"),
      block: texts.get("block"),
      shared: texts.get("shared"),
      args,
      on: this.on.value || null,
    };
  }
}
