// What has become of the server, and the way on from each state in which it does not run.

import type { Command } from "vscode";

export type State =
  /** `off`: there is no server, and no file with kernels has asked for one. */
  | { kind: "off" | "missing" | "installing" | "starting" | "running" }
  | { kind: "failed"; command: string; reason: string }
  | { kind: "stopped"; reason: string };

export interface Trouble {
  /** For the status bar. */
  label: string;
  message: string;
  wayOn?: Command;
}

const INSTALL = { title: "Install", command: "oxide-lsp.install" };
const RESTART = { title: "Restart", command: "oxide-lsp.restart" };
const OPEN_SETTING = {
  title: "Open the Setting",
  command: "workbench.action.openSettings",
  arguments: ["oxide-lsp.server.path"],
};

export function troubleOf(state: State): Trouble | undefined {
  switch (state.kind) {
    case "running":
      return undefined;
    case "off":
    case "missing":
      return {
        label: "$(cloud-download) oxide-lsp is not installed",
        message:
          "The oxide-lsp server is not installed. It goes into the extension's own folder, and pip fetches its libraries.",
        wayOn: INSTALL,
      };
    case "installing":
      return { label: "$(sync~spin) installing oxide-lsp", message: "The oxide-lsp server is being installed." };
    case "starting":
      return {
        label: "$(sync~spin) starting oxide-lsp",
        message: "The oxide-lsp server has not answered yet.",
        wayOn: RESTART,
      };
    case "failed":
      return {
        label: "$(error) oxide-lsp did not start",
        message: `"${state.command}" did not start: ${state.reason}. Correct or clear oxide-lsp.server.path.`,
        wayOn: OPEN_SETTING,
      };
    case "stopped":
      return {
        label: "$(error) oxide-lsp has stopped",
        message: `The oxide-lsp server has stopped: ${state.reason}.`,
        wayOn: RESTART,
      };
  }
}
