// Keeps the tree of kernels and the status item up to date, and shows the doctor behind the latter.

import * as vscode from "vscode";
import { describeFeatures } from "./cargo";
import type { Overview, Status } from "./protocol";
import { type Server, sourceInView } from "./server";
import { type State, troubleOf } from "./serverState";
import { KernelTree } from "./tree";

const DOCTOR = vscode.Uri.parse("oxide-doctor:oxide-lsp doctor");
const PAUSE_MS = 150;

function tooltip(status: Status): string {
  const lines = vscode.workspace.isTrusted
    ? ["oxide-lsp: the compiler, the architecture and the GPU. Click to check the tools."]
    : ["oxide-lsp compiles and runs nothing until you trust this folder."];
  if (status.cargo) {
    lines.push(`Cargo features: ${describeFeatures(status.cargo)}`);
  }
  return lines.join("\n");
}

function showStatus(item: vscode.StatusBarItem, { status, kernels }: Overview): void {
  if (status === null || kernels.length === 0) {
    item.hide();
    return;
  }
  if (vscode.workspace.isTrusted) {
    const icon = status.busy ? "sync~spin" : "chip";
    const gpu = status.gpu ? `GPU ${status.gpu}` : "no GPU";
    item.text = `$(${icon}) ${[status.compiler, status.arch, gpu].filter(Boolean).join(" · ")}`;
    item.command = "oxide-lsp.doctor";
  } else {
    item.text = "$(shield) kernels not compiled";
    item.command = "workbench.trust.manage";
  }
  item.tooltip = tooltip(status);
  item.backgroundColor = undefined;
  item.show();
}

function showTrouble(item: vscode.StatusBarItem, state: State): void {
  const trouble = troubleOf(state);
  if (trouble === undefined || state.kind === "off") {
    item.hide();
    return;
  }
  const needsUser = state.kind !== "starting" && state.kind !== "installing";
  item.text = trouble.label;
  item.tooltip = trouble.wayOn ? `${trouble.message}\nClick: ${trouble.wayOn.title}` : trouble.message;
  item.command = trouble.wayOn;
  item.backgroundColor = needsUser ? new vscode.ThemeColor("statusBarItem.warningBackground") : undefined;
  item.show();
}

export function register(server: Server): vscode.Disposable {
  const tree = new KernelTree(server);
  const item = vscode.window.createStatusBarItem("oxide-lsp.status", vscode.StatusBarAlignment.Right, 200);
  item.name = "oxide-lsp";
  const doctorChanged = new vscode.EventEmitter<vscode.Uri>();
  let timer: NodeJS.Timeout | undefined;
  let examinedUri = "";
  /** Counts the server's states, so that an answer from before the last one is dropped. */
  let stateCount = 0;

  async function refresh(): Promise<void> {
    timer = undefined;
    // The status stays that of the source while its PTX or its run has the focus.
    const uri = sourceInView()?.toString();
    const askedAt = stateCount;
    const overview = await server.ask<Overview>("oxide/overview", { uri });
    if (overview && askedAt === stateCount) {
      showStatus(item, overview);
      tree.show(overview.kernels);
    }
  }

  /** VS Code asks for it when the document is opened, and again whenever the server's state changes. */
  async function diagnosis(): Promise<string> {
    const answer = await server.execute<{ text: string }>("oxide.doctor", { uri: examinedUri, quiet: true });
    return "error" in answer ? answer.error : answer.text;
  }

  async function doctor(): Promise<void> {
    examinedUri = (sourceInView() ?? vscode.workspace.workspaceFolders?.[0]?.uri)?.toString() ?? "";
    doctorChanged.fire(DOCTOR);
    await vscode.window.showTextDocument(DOCTOR);
    void server.explainTrouble();
  }

  server.on("state", (state) => {
    stateCount += 1;
    showTrouble(item, state);
    tree.show([]);
    doctorChanged.fire(DOCTOR);
  });
  const refreshSoon = () => (timer ??= setTimeout(() => void refresh(), PAUSE_MS));
  server.on("changed", refreshSoon);
  return vscode.Disposable.from(
    item,
    tree.register(),
    vscode.window.onDidChangeActiveTextEditor(refreshSoon),
    vscode.workspace.registerTextDocumentContentProvider(DOCTOR.scheme, {
      onDidChange: doctorChanged.event,
      provideTextDocumentContent: diagnosis,
    }),
    vscode.commands.registerCommand("oxide-lsp.doctor", doctor),
  );
}
