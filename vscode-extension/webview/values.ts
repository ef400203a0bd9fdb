// An output's values as a table, a page at a time.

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
  readonly element: HTMLElement;
  private readonly page = make("div", { className: "scroll" });
  private readonly arrows = make("span", { className: "arrows" });
  private readonly trouble = make("span", { className: "trouble" });
  private readonly isMatrix: boolean;

  /** `ask` requests the page with an element, which then comes to `show`. */
  constructor(
    shape: number[],
    firstPage: Table,
    private readonly ask: (index: string) => void,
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
    this.element = make("details", { open: size <= OPEN_UP_TO }, make("summary", {}, "Values"), pager, this.page);
    this.show(firstPage);
  }

  show(table: Table | { error: string }): void {
    if ("error" in table) {
      this.trouble.textContent = table.error;
      return;
    }
    this.trouble.textContent = "";
    this.page.replaceChildren(this.grid(table));
    this.page.scrollTo(0, 0);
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
    const body = rows.map((cells, row) => make("tr", {}, make("th", {}, rowName(row)), ...cells.map(cell)));
    return make("table", {}, head, ...body);
  }
}
