// Line plots and heat maps, in the theme's colours.

import uPlot from "uplot";
import "uplot/dist/uPlot.min.css";
import type { Cells } from "../src/protocol";
import { colour, duration, make } from "./dom";

const NAN = 1;
const UNWRITTEN = 2;
const INFINITE = 4;
const MARKS = [
  { bit: NAN, name: "NaN", colour: "charts-red" },
  { bit: INFINITE, name: "infinite", colour: "charts-purple" },
  { bit: UNWRITTEN, name: "unwritten", colour: "charts-yellow" },
];
const MAP_HEIGHT = 260;

function markColour(mark: number): string {
  const first = MARKS.find(({ bit }) => mark & bit);
  return first ? colour(first.colour) : "transparent";
}

export function tickLabel(value: number): string {
  const rounded = Number(value.toPrecision(4));
  const isExtreme = Math.abs(rounded) >= 1e6 || (rounded !== 0 && Math.abs(rounded) < 1e-3);
  return isExtreme ? rounded.toExponential() : String(rounded);
}

export function axis(label: (value: number) => string, more: uPlot.Axis = {}): uPlot.Axis {
  const line = { stroke: "rgba(128, 128, 128, 0.18)", width: 1 };
  const font = `11px ${colour("font-family")}`;
  return {
    stroke: colour("descriptionForeground"),
    grid: line,
    ticks: { show: false },
    font,
    values: (_, ticks) => ticks.map(label),
    ...more,
  };
}

const WHOLE_STEPS = [0, 1, 2, 3, 4, 5, 6, 7, 8].flatMap((power) => [1, 2, 5].map((n) => n * 10 ** power));

export function chart(
  height: number,
  options: Omit<uPlot.Options, "width" | "height">,
  data: uPlot.AlignedData,
): HTMLElement {
  const holder = make("div", { className: "chart" });
  const plot = new uPlot(
    { width: 0, height, legend: { show: false }, scales: { x: { time: false } }, ...options },
    data,
    holder,
  );
  new ResizeObserver(() => {
    plot.setSize({ width: holder.clientWidth, height });
  }).observe(holder);
  return holder;
}

function cellName({ step, shape, labels, marks }: Cells, at: number): string {
  const span = (index: number, size: number) => (size > 1 ? `${index * size}..${(index + 1) * size}` : `${index}`);
  const place = [...(shape[0] > 1 ? [span(Math.floor(at / shape[1]), step[0])] : []), span(at % shape[1], step[1])];
  const notes = MARKS.filter(({ bit }) => (marks[at] ?? 0) & bit).map(({ name }) => name);
  return `[${place.join(", ")}]  ${[labels[at], ...notes].filter(Boolean).join(", ")}`;
}

/** How a plot is drawn, and what it tells of the pointer. */
export interface Canvas {
  /** The theme's name for its colour. */
  ink: string;
  readout: HTMLElement;
  /** It gets the flat index of an element that was clicked. */
  pick: (index: number) => void;
}

export function line(plot: Cells, { ink, readout, pick }: Canvas): HTMLElement {
  const positions = plot.low.map((_, index) => index * plot.step[1]);
  const stroke = {
    stroke: colour(ink),
    width: 1.5,
    points: { show: positions.length <= 64, fill: colour(ink) },
  };
  const markCells = (canvas: uPlot): void => {
    const [{ ctx, bbox }, half] = [canvas, plot.step[1] / 2];
    ctx.save();
    ctx.globalAlpha = 0.35;
    plot.marks.forEach((mark, index) => {
      const [left, right] = [-half, half].map((by) =>
        Math.round(canvas.valToPos(index * plot.step[1] + by, "x", true)),
      ) as [number, number];
      ctx.fillStyle = markColour(mark);
      ctx.fillRect(left, bbox.top, Math.max(right - left, mark & (NAN | INFINITE) ? 2 : 0), bbox.height);
    });
    ctx.restore();
  };
  const read = ({ cursor }: uPlot) => (readout.textContent = cursor.idx == null ? "" : cellName(plot, cursor.idx));
  const listen = ({ over, cursor }: uPlot) => {
    over.onclick = () => {
      const element = plot.elements[cursor.idx ?? -1];
      if (element !== undefined) {
        pick(element);
      }
    };
  };
  const { low, high } = plot.above_least ?? plot;
  const drawn = chart(
    170,
    {
      series: [{}, stroke, stroke],
      bands: [{ series: [2, 1], fill: colour(ink) }],
      axes: [axis(String, { size: 24, incrs: WHOLE_STEPS }), axis(tickLabel, { size: 64 })],
      cursor: { y: false },
      hooks: { drawClear: [markCells], setCursor: [read], init: [listen] },
    },
    [positions, low, high],
  );
  const base =
    plot.above_least && make("div", { className: "scale" }, `Drawn as the excess over ${plot.range[0] ?? ""}`);
  return make("div", {}, base, drawn);
}

export function heatMap(plot: Cells, { ink, readout, pick }: Canvas): HTMLElement {
  const [[height, width], canvas] = [plot.shape, make("canvas", { className: "map" })];
  const { low, high } = plot.above_least ?? plot;
  const least = Math.min(...low.filter((value) => value !== null));
  const most = Math.max(...high.filter((value) => value !== null));
  const fill = colour(ink);
  const context = Object.assign(canvas, { width, height }).getContext("2d");
  high.forEach((value, at) => {
    const mark = plot.marks[at] ?? 0;
    if (context) {
      context.fillStyle = mark ? markColour(mark) : fill;
      context.globalAlpha = mark || value === null ? 1 : 0.08 + (0.92 * (value - least)) / (most - least || 1);
      context.fillRect(at % width, Math.floor(at / width), 1, 1);
    }
  });
  const ratio = Math.min(Math.max((width * plot.step[1]) / (height * plot.step[0]), 0.25), 8);
  Object.assign(canvas.style, { aspectRatio: String(ratio), width: `min(100%, ${MAP_HEIGHT * ratio}px)` });
  const cellAt = ({ offsetX, offsetY }: MouseEvent) => {
    const row = Math.min(Math.floor((offsetY / canvas.clientHeight) * height), height - 1);
    const column = Math.min(Math.floor((offsetX / canvas.clientWidth) * width), width - 1);
    return Math.max(row, 0) * width + Math.max(column, 0);
  };
  canvas.onmousemove = (event) => {
    readout.textContent = cellName(plot, cellAt(event));
  };
  canvas.onclick = (event) => {
    pick(plot.elements[cellAt(event)] ?? 0);
  };
  const [leastText, mostText] = plot.range;
  const ramp = make("span", { className: "ramp" });
  ramp.style.color = fill;
  const scale = make("div", { className: "scale" }, leastText, ramp, mostText);
  return make("div", {}, canvas, plot.range.length > 0 && scale);
}

export function history(times: number[]): HTMLElement {
  const series = { stroke: colour("charts-green"), width: 1.5, points: { show: true, fill: colour("charts-green") } };
  const axes = [axis(String, { size: 24, incrs: WHOLE_STEPS }), axis(duration, { size: 68 })];
  return chart(120, { series: [{}, series], axes, cursor: { show: false } }, [
    times.map((_, index) => index + 1),
    times,
  ]);
}
