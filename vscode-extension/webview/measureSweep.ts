// A sweep as a table, and as a plot of the times against each parameter.

import type { Sweep, Variant } from "../src/measureMessages";
import { make, notice, prose } from "./dom";

/** `share` is from 0 to 1, and `kind` is the class that tints it. */
export function bar(share: number, kind: string): HTMLElement {
  const element = make("div", { className: `bar ${kind}` });
  element.style.width = `${100 * share}%`;
  return element;
}

function kindOf({ winner, rejection, safety, output }: Variant): string {
  if (rejection) {
    return "error";
  }
  if (safety !== "proved" || output === "unchecked") {
    return "warning";
  }
  return winner ? "passed" : "info";
}

function shapeOf(extents: number[] | null): string {
  return extents?.join("×").replace(/(×1)+$/, "") ?? "";
}

function rowOf(variant: Variant, slowest: number): HTMLElement {
  const { label, winner, time, microseconds, grid, block, resources, status, notes } = variant;
  const registers = resources && `${resources.registers} registers${resources.spill_store_bytes ? ", spills" : ""}`;
  const launch = [grid && `grid ${shapeOf(grid)}, block ${shapeOf(block)}`, registers].filter(Boolean).join(", ");
  return make(
    "tr",
    { className: winner ? "winner" : "" },
    make(
      "td",
      { className: "words" },
      label,
      winner && " ",
      winner && make("span", { className: "badge passed" }, "winner"),
      make("div", { className: `quiet status ${kindOf(variant)}` }, [status, launch].filter(Boolean).join(" · ")),
      ...notes.map((note) => make("div", { className: "quiet" }, ...prose(note))),
    ),
    make("td", {}, time),
    make("td", { className: "bars" }, microseconds !== null && bar(microseconds / slowest, kindOf(variant))),
  );
}

/** A column of dots for each value of one parameter. The time goes upwards, from 0 to the slowest. */
function plotOf(name: string, timed: Variant[], slowest: number): HTMLElement {
  const values = [...new Set(timed.flatMap((variant) => variant.values[name] ?? []))];
  values.sort((left, right) => left.localeCompare(right, "en", { numeric: true }));
  const columns = values.map((value) => {
    const own = timed.filter((variant) => variant.values[name] === value).reverse();
    const dots = own.map((variant) => {
      const dot = make("div", { className: `dot ${kindOf(variant)}`, title: `${variant.label}: ${variant.time}` });
      dot.style.bottom = `${(100 * (variant.microseconds ?? 0)) / slowest}%`;
      return dot;
    });
    return make("div", {}, make("div", { className: "dots" }, ...dots), value);
  });
  return make("figure", {}, make("div", { className: "columns" }, ...columns), make("figcaption", {}, name));
}

function plots(timed: Variant[], slowest: Variant): HTMLElement[] {
  const names = [...new Set(timed.flatMap((variant) => Object.keys(variant.values)))];
  if (names.length === 0 || timed.length < 2) {
    return [];
  }
  const axis = make("div", { className: "axis quiet" }, make("span", {}, slowest.time), make("span", {}, "0"));
  const figures = names.map((name) => plotOf(name, timed, slowest.microseconds ?? 1));
  return [make("section", { className: "plots" }, axis, ...figures)];
}

export function sweepSections(sweep: Sweep): HTMLElement[] {
  const timed = sweep.variants.filter((variant) => variant.microseconds !== null);
  const slowest = timed.at(-1); // they come fastest first
  // While it runs, the fastest so far is no winner yet.
  const variants = sweep.variants.map((variant) => ({ ...variant, winner: variant.winner && sweep.finished }));
  const hasWinner = variants.some((variant) => variant.winner);
  const [verdict, ...caveats] = sweep.finished ? sweep.conclusions : [];
  const given = Object.entries(sweep.arguments).map(([name, value]) => `${name}=${value}`);
  return [
    make(
      "section",
      { className: "summary" },
      make("h2", {}, sweep.headline),
      make("p", { className: "quiet" }, given.join(" ")),
      verdict && notice(hasWinner ? "passed" : "warning", verdict),
      ...caveats.map((caveat) => notice("warning", caveat)),
    ),
    ...(slowest ? plots(timed, slowest) : []),
    make("section", {}, make("table", {}, ...variants.map((variant) => rowOf(variant, slowest?.microseconds ?? 1)))),
  ];
}
