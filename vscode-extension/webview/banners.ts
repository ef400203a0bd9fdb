// What stays at the top of the view: that a run is in progress, that the result is out of date, and errors.

import type { Status } from "../src/runMessages";
import { make, notice } from "./dom";

export class Banners {
  private readonly activity = make("span");
  private readonly clock = make("span", { className: "quiet", ariaHidden: "true" });
  private readonly progress: HTMLElement;
  private readonly notices = make("div");
  private job: string | undefined;
  private began = 0;
  readonly element: HTMLElement;

  constructor(onStop: () => void) {
    const stop = make("button", { type: "button", onclick: onStop }, "Stop");
    this.progress = make("div", { className: "progress", hidden: true }, this.activity, this.clock, stop);
    this.element = make("div", { ariaLive: "polite" }, this.progress, this.notices);
    setInterval(() => {
      this.tick();
    }, 250);
  }

  show({ activity, outdated, error }: Status): void {
    if (activity?.job !== this.job) {
      this.job = activity?.job;
      this.began = Date.now();
    }
    this.progress.hidden = activity === undefined;
    this.activity.textContent = [activity?.title, activity?.step].filter(Boolean).join(": ");
    this.tick();
    this.notices.replaceChildren();
    if (outdated) {
      this.notices.append(notice("banner outdated", `Out of date: ${outdated}.`));
    }
    if (error) {
      this.notices.append(notice("banner error", error));
    }
  }

  private tick(): void {
    const seconds = Math.floor((Date.now() - this.began) / 1000);
    this.clock.textContent = this.job !== undefined && seconds > 0 ? `${seconds} s` : "";
  }
}
