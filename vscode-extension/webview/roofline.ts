// A kernel's estimated place under the roofline: the most arithmetic that a GPU can do for each byte that it moves.

import uPlot from "uplot";
import type { Cost, Roofline } from "../src/costProtocol";
import { colour, make, prose } from "./dom";
import { axis, chart, tickLabel } from "./plots";

const HEIGHT = 210;
// eslint-disable-next-line @typescript-eslint/no-unsafe-enum-assignment -- uPlot's enum exists only as a type
const LOGARITHMIC: uPlot.Scale.Distr = 3;

function decadeBelow(value: number): number {
  return 10 ** Math.floor(Math.log10(value / 2));
}

function decadeAbove(value: number): number {
  return 10 ** Math.ceil(Math.log10(value * 2));
}

function decadeLabel(value: number | null): string {
  return value && Number.isInteger(Number(Math.log10(value).toFixed(6))) ? tickLabel(value) : "";
}

function plot(roofline: Roofline): HTMLElement {
  const { flops_per_byte: intensity, gflops, peak_gflops: peak, peak_gigabytes_per_second: bandwidth } = roofline;
  const ridge = peak / bandwidth;
  const least = decadeBelow(Math.min(intensity, ridge));
  const most = decadeAbove(Math.max(intensity, ridge));
  const intensities = [...new Set([least, intensity, ridge, most])].sort((left, right) => left - right);
  const roof = intensities.map((each) => Math.min(each * bandwidth, peak));
  const kernel = intensities.map((each) => (each === intensity ? gflops : null));

  const labelFont = `11px ${colour("font-family")}`;
  const dot = { show: true, size: 10, fill: colour("charts-red") };
  const rates: uPlot.Range.MinMax = [decadeBelow(Math.min(gflops, ...roof)), decadeAbove(Math.max(gflops, peak))];
  const options = {
    scales: {
      x: { time: false, distr: LOGARITHMIC, range: [least, most] as uPlot.Range.MinMax },
      y: { distr: LOGARITHMIC, range: rates },
    },
    series: [
      {},
      { stroke: colour("charts-blue"), width: 2, points: { show: false } },
      { stroke: colour("charts-red"), points: dot },
    ],
    axes: [
      axis(decadeLabel, { size: 24, label: "FLOP for each byte of device memory", labelFont, labelSize: 18 }),
      axis(decadeLabel, { size: 60, label: "GFLOP/s", labelFont, labelSize: 18 }),
    ],
    cursor: { show: false },
  } satisfies Partial<uPlot.Options>;
  return chart(HEIGHT, options, [intensities, roof, kernel]);
}

export function estimate({ headline, basis, roofline }: Cost): HTMLElement {
  const hasPlace = roofline.gflops > 0 && roofline.flops_per_byte > 0;
  return make(
    "section",
    { className: "estimate" },
    make("h2", {}, "Estimate", make("span", { className: "quiet" }, headline)),
    hasPlace && plot(roofline),
    make("p", { className: "quiet" }, ...prose(basis)),
    !hasPlace && make("p", { className: "quiet" }, "It has no place on the roofline, which compares FLOPs with bytes."),
  );
}
