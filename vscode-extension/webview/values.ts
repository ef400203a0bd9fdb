// An output's values as a table, a page at a time. A cell that is selected can be traced to its store.

import type { Table } from "../src/protocol";
import { make } from "./dom";

const DIRECTIONS = { up: "Previous", down: "Next", left: "Left", right: "Right" };
const OPEN_UP_TO = 64;

function cell(text: string | null): HTMLElement {
  if (text === null) {
    return make("td", { className: "unwritten", title: "No thread wrote it" }, "·");
  }
  if (text.includes("nan")) {
    return make("td", { className: "nan" }, text);
  }
  return make("td", { className: text.includes("inf") ? "infinite" : "" }, text);
}

export class ValueTable {
  readonly element: HTMLDetailsElement;
  private readonly page = make("div", { className: "scroll" });
  private readonly arrows = make("span", { className: "arrows" });
  private readonly trouble = make("span", { className: "trouble" });
  private readonly selection = make("div", { className: "selection quiet" }, "Select a value to see who wrote it.");
  private readonly isMatrix: boolean;
  /** Those of the page, by their flat indices. */
  private readonly cells = new Map<number, HTMLElement>();
  private selected: number | undefined;

  /** `ask` requests the page with an element, which then comes to `show`. Both callbacks take a flat index. */
  constructor(
    private readonly name: string,
    shape: number[],
    firstPage: Table,
    private readonly ask: (index: string) => void,
    private readonly findWriter: (index: number) => void,
  ) {
    this.isMatrix = shape.length > 1;
    const size = shape.reduce((product, extent) => product * extent, 1);
    const goTo = make("input", {
      ariaLabel: "Go to",
      placeholder: this.isMatrix ? "Go to row, column" : "Go to index",
    });
    goTo.onchange = () => {
      ask(goTo.value);
    };
    const hasPages = firstPage.rows.flat().length < size;
    const pager = hasPages && make("div", { className: "pager" }, goTo, this.arrows, this.trouble);
    const summary = make("summary", {}, "Values");
    this.element = make("details", { open: size <= OPEN_UP_TO }, summary, pager, this.page, this.selection);
    this.show(firstPage);
  }

  /** Selects an element, on whichever page it is. */
  goTo(index: number): void {
    this.element.open = true;
    if (this.cells.has(index)) {
      this.select(index);
    } else {
      this.selected = index;
      this.ask(String(index));
    }
  }

  private select(index: number): void {
    this.selected = index;
    for (const [other, each] of this.cells) {
      each.classList.toggle("selected", other === index);
    }
    const chosen = this.cells.get(index);
    const onclick = () => {
      this.findWriter(index);
    };
    const question = chosen?.classList.contains("unwritten")
      ? "No thread wrote it."
      : make("button", { type: "button", onclick }, "Which thread wrote this?");
    this.selection.replaceChildren(make("code", {}, `${this.name}[${index}]`), question);
    chosen?.scrollIntoView({ block: "nearest", inline: "nearest" });
    this.selection.scrollIntoView({ block: "nearest" });
  }

  show(table: Table | { error: string }): void {
    if ("error" in table) {
      this.trouble.textContent = table.error;
      return;
    }
    this.trouble.textContent = "";
    this.cells.clear();
    this.page.replaceChildren(this.grid(table));
    this.page.scrollTo(0, 0);
    if (this.selected !== undefined && this.cells.has(this.selected)) {
      this.select(this.selected);
    }
    const isWide = table.neighbours.left !== null || table.neighbours.right !== null;
    const directions = isWide ? (["up", "down", "left", "right"] as const) : (["up", "down"] as const);
    this.arrows.replaceChildren(...directions.map((where) => this.arrow(DIRECTIONS[where], table.neighbours[where])));
  }

  private arrow(label: string, index: number | null): HTMLElement {
    const onclick = () => {
      this.ask(String(index));
    };
    return make("button", { type: "button", disabled: index === null, onclick }, label);
  }

  private grid({ width, row: firstRow, column: firstColumn, rows }: Table): HTMLElement {
    const columnName = (column: number) => (this.isMatrix ? `${firstColumn + column}` : `+${column}`);
    const rowName = (row: number) => String(this.isMatrix ? firstRow + row : (firstRow + row) * width);
    const head = make("tr", {}, make("th"), ...(rows[0] ?? []).map((_, column) => make("th", {}, columnName(column))));
    const body = rows.map((texts, row) => {
      const firstIndex = (firstRow + row) * width + firstColumn;
      const cells = texts.map((text, column) => this.selectable(cell(text), firstIndex + column));
      return make("tr", {}, make("th", {}, rowName(row)), ...cells);
    });
    return make("table", {}, head, ...body);
  }

  private selectable(element: HTMLElement, index: number): HTMLElement {
    element.onclick = () => {
      this.select(index);
    };
    this.cells.set(index, element);
    return element;
  }
}
