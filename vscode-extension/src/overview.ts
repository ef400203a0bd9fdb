// The tree of kernels, the status item, and the doctor behind it.

import * as vscode from "vscode";
import type { Kernel, Overview, Target } from "./protocol";
import { isSource, type Server } from "./server";

const DOCTOR = vscode.Uri.parse("oxide-doctor:oxide-lsp doctor");
const PAUSE_MS = 150;

class Row extends vscode.TreeItem {
  readonly target: Target;

  constructor(
    readonly kernel: Kernel,
    run?: string,
  ) {
    super(run ?? kernel.name, !run && kernel.runs.length ? vscode.TreeItemCollapsibleState.Expanded : undefined);
    const [uri, { line, character }] = [vscode.Uri.parse(kernel.uri), kernel.range.start];
    const selection = new vscode.Range(line, character, line, character);
    this.target = run ? { uri: kernel.uri, run } : { uri: kernel.uri, kernel: kernel.name };
    this.contextValue = run ? "run" : "kernel";
    this.iconPath = new vscode.ThemeIcon(run ? "beaker" : "symbol-function");
    this.description = run ? undefined : (kernel.summary ?? undefined);
    this.tooltip = [`${run ?? kernel.name}, in ${vscode.workspace.asRelativePath(uri)}`, this.description]
      .filter(Boolean)
      .join("\n");
    this.command = { title: "Open", command: "vscode.open", arguments: [uri, { selection }] };
  }
}

function showStatus(item: vscode.StatusBarItem, { status, kernels }: Overview): void {
  if (status === null || kernels.length === 0) {
    item.hide();
    return;
  }
  const [isTrusted, gpu] = [vscode.workspace.isTrusted, status.gpu ? `GPU ${status.gpu}` : "no GPU"];
  const facts = [status.compiler, status.arch, gpu].filter(Boolean).join(" · ");
  item.text = isTrusted ? `$(${status.busy ? "sync~spin" : "chip"}) ${facts}` : "$(shield) kernels not compiled";
  item.tooltip = isTrusted
    ? "oxide-lsp: the compiler, the architecture and the GPU. Click to check the tools."
    : "oxide-lsp compiles and runs nothing until you trust this folder.";
  item.command = isTrusted ? "oxide-lsp.doctor" : "workbench.trust.manage";
  item.show();
}

export function register(server: Server, ensureStarted: () => Promise<void>): vscode.Disposable {
  const [treeChanged, doctorChanged] = [new vscode.EventEmitter<void>(), new vscode.EventEmitter<vscode.Uri>()];
  const item = vscode.window.createStatusBarItem("oxide-lsp.status", vscode.StatusBarAlignment.Right, 200);
  item.name = "oxide-lsp";
  let kernels: Kernel[] = [];
  let timer: NodeJS.Timeout | undefined;
  let diagnosis = "";

  async function refresh(): Promise<void> {
    timer = undefined;
    const uri = vscode.window.activeTextEditor?.document.uri.toString();
    const overview = (await server.ask<Overview>("oxide/overview", { uri })) ?? { kernels: [], status: null };
    showStatus(item, overview);
    if (JSON.stringify(kernels) !== JSON.stringify(overview.kernels)) {
      kernels = overview.kernels;
      treeChanged.fire();
      await vscode.commands.executeCommand("setContext", "oxide-lsp.hasKernels", kernels.length > 0);
    }
  }

  async function doctor(): Promise<void> {
    await ensureStarted();
    const shown = vscode.window.visibleTextEditors.find(({ document }) => isSource(document));
    const uri = shown?.document.uri ?? vscode.workspace.workspaceFolders?.[0]?.uri;
    const answer = await server.execute<{ text: string }>("oxide.doctor", { uri: uri?.toString() ?? "" });
    diagnosis = "error" in answer ? answer.error : answer.text;
    doctorChanged.fire(DOCTOR);
    await vscode.window.showTextDocument(DOCTOR);
  }

  const refreshSoon = () => (timer ??= setTimeout(() => void refresh(), PAUSE_MS));
  const actions = { runKernel: "oxide.run", debugKernel: "oxide.debug", showKernel: "oxide.showPtx" };
  server.on("changed", refreshSoon);
  return vscode.Disposable.from(
    item,
    vscode.window.onDidChangeActiveTextEditor(refreshSoon),
    vscode.window.registerTreeDataProvider<Row>("oxide-lsp.kernels", {
      onDidChangeTreeData: treeChanged.event,
      getTreeItem: (row) => row,
      getChildren: (row) =>
        row?.kernel.runs.map((run) => new Row(row.kernel, run)) ?? kernels.map((one) => new Row(one)),
    }),
    vscode.workspace.registerTextDocumentContentProvider(DOCTOR.scheme, {
      onDidChange: doctorChanged.event,
      provideTextDocumentContent: () => diagnosis,
    }),
    vscode.commands.registerCommand("oxide-lsp.doctor", doctor),
    ...Object.entries(actions).map(([name, command]) =>
      vscode.commands.registerCommand(`oxide-lsp.${name}`, (row: Row) => server.execute(command, row.target)),
    ),
  );
}
