// The GPU Kernels tree: files, their kernels, and the saved runs of each.

import * as vscode from "vscode";
import type { Kernel, Target } from "./protocol";
import type { Server } from "./server";

const { Collapsed, Expanded, None } = vscode.TreeItemCollapsibleState;

// With more kernels than this, an open tree would hide which files there are.
const MOST_KERNELS_UNFOLDED = 20;

/** The server command behind each button of a row. */
const BUTTONS = {
  "oxide-lsp.runKernel": "oxide.run",
  "oxide-lsp.debugKernel": "oxide.debug",
  "oxide-lsp.showKernel": "oxide.showPtx",
  "oxide-lsp.pickKernelInstance": "oxide.pickInstance",
};

class Row extends vscode.TreeItem {
  children: Row[] = [];
  /** What its buttons act on. A file has none. */
  target?: Target;
}

function goTo(kernel: Kernel): vscode.Command {
  const { line, character } = kernel.range.start;
  const selection = new vscode.Range(line, character, line, character);
  return { title: "Open", command: "vscode.open", arguments: [vscode.Uri.parse(kernel.uri), { selection }] };
}

function runRow(kernel: Kernel, run: string): Row {
  const row = new Row(run);
  row.contextValue = "run";
  row.iconPath = new vscode.ThemeIcon("beaker");
  row.command = goTo(kernel);
  row.target = { uri: kernel.uri, run };
  return row;
}

function kernelRow(kernel: Kernel, indexInFile: number): Row {
  const hasRuns = kernel.runs.length > 0;
  const row = new Row(kernel.name, hasRuns ? Expanded : None);
  // VS Code keeps a known row folded, so one that gets its first run has to be a new row.
  row.id = JSON.stringify([kernel.uri, indexInFile, hasRuns]);
  row.description = kernel.summary ?? undefined;
  row.tooltip = kernel.summary ? `${kernel.name}\n${kernel.summary}` : kernel.name;
  row.contextValue = kernel.generic ? "genericKernel" : "kernel";
  row.iconPath = new vscode.ThemeIcon("symbol-function");
  row.command = goTo(kernel);
  row.target = { uri: kernel.uri, kernel: kernel.name };
  row.children = kernel.runs.map((run) => runRow(kernel, run));
  return row;
}

function fileRow(uri: string, kernels: Kernel[], isUnfolded: boolean): Row {
  const file = vscode.Uri.parse(uri);
  const row = new Row(file, isUnfolded ? Expanded : Collapsed);
  row.id = uri;
  row.description = true; // the file's folder
  row.contextValue = "file";
  row.iconPath = vscode.ThemeIcon.File;
  row.children = kernels.map(kernelRow);
  return row;
}

export class KernelTree implements vscode.TreeDataProvider<Row> {
  private kernels: Kernel[] = [];
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onDidChangeTreeData = this.changed.event;

  constructor(private readonly server: Server) {}

  register(): vscode.Disposable {
    const buttons = Object.entries(BUTTONS).map(([name, command]) =>
      vscode.commands.registerCommand(name, ({ target }: Row) => target && this.server.perform(command, target)),
    );
    return vscode.Disposable.from(vscode.window.registerTreeDataProvider("oxide-lsp.kernels", this), ...buttons);
  }

  show(kernels: Kernel[]): void {
    if (JSON.stringify(kernels) !== JSON.stringify(this.kernels)) {
      this.kernels = kernels;
      this.changed.fire();
      void vscode.commands.executeCommand("setContext", "oxide-lsp.hasKernels", kernels.length > 0);
    }
  }

  getTreeItem(row: Row): vscode.TreeItem {
    return row;
  }

  getChildren(parent?: Row): Row[] {
    if (parent) {
      return parent.children;
    }
    const files = [...new Set(this.kernels.map(({ uri }) => uri))];
    const isUnfolded = files.length === 1 || this.kernels.length <= MOST_KERNELS_UNFOLDED;
    return files.map((uri) => {
      const inFile = this.kernels.filter((kernel) => kernel.uri === uri);
      return fileRow(uri, inFile, isUnfolded);
    });
  }
}
