// The tabs that profile and tune kernels, and a profile's figures at the ends of the source lines.

import * as vscode from "vscode";
import { keepConfirming } from "./freshness";
import type { Annotation, Tool, Typed } from "./measureMessages";
import { MeasurePanel } from "./measurePanel";
import type { Target } from "./protocol";
import { keyOf, RunMemory, subjectOf } from "./runMemory";
import type { Server } from "./server";
import { webviewPage } from "./webviewPage";

const VIEW_TYPE = "oxide-lsp.measure";

class MeasureViews {
  /** By their tools and kernels. */
  readonly panels = new Map<string, MeasurePanel>();
  readonly figures = vscode.window.createTextEditorDecorationType({
    after: { margin: "0 0 0 2em", color: new vscode.ThemeColor("editorCodeLens.foreground"), fontStyle: "italic" },
  });

  constructor(
    private readonly server: Server,
    private readonly context: vscode.ExtensionContext,
  ) {}

  panelFor(tool: Tool, target: Target): MeasurePanel {
    const key = `${tool} ${keyOf(subjectOf(target))}`;
    const panel = this.panels.get(key) ?? this.open(key, tool, target);
    panel.tab.reveal(undefined, true);
    return panel;
  }

  private open(key: string, tool: Tool, target: Target): MeasurePanel {
    const files = vscode.Uri.joinPath(this.context.extensionUri, "out");
    const viewColumn = [...this.panels.values()][0]?.tab.viewColumn ?? vscode.ViewColumn.Beside;
    const options = { retainContextWhenHidden: true, enableScripts: true, localResourceRoots: [files] };
    const tab = vscode.window.createWebviewPanel(VIEW_TYPE, "", { viewColumn, preserveFocus: true }, options);
    const store = this.context.workspaceState;
    const typed = store.get<Typed>(key) ?? this.typedInRunView(target);
    const subject = { uri: target.uri, kernel: target.kernel, run: target.run };
    const panel = new MeasurePanel(tab, tool, subject, typed, this.server, (latest) => {
      if (latest !== typed && latest !== store.get(key)) {
        void store.update(key, latest);
      }
      this.annotate();
    });
    this.panels.set(key, panel);
    tab.onDidDispose(() => {
      this.panels.delete(key);
      this.annotate();
    });
    tab.webview.html = webviewPage(tab.webview, files, "measure");
    return panel;
  }

  private typedInRunView(target: Target): Typed {
    const fields = new RunMemory(this.context.workspaceState).fields(subjectOf(target));
    const args = Object.entries(fields.args).map(([name, value]) => `${name}=${value}`);
    const { grid = "", block = "", shared = "" } = fields;
    return {
      args: args.join("\n"),
      grid,
      block,
      shared,
      vary: "",
      fixed: "",
      where: "",
      against: "",
      againstSaved: false,
    };
  }

  annotate(): void {
    const annotations = [...this.panels.values()].flatMap((panel) => panel.annotations);
    for (const editor of vscode.window.visibleTextEditors) {
      const { document } = editor;
      const own = annotations.filter(({ uri }) => vscode.Uri.parse(uri).toString() === document.uri.toString());
      const inside = own.filter(({ line }) => line < document.lineCount);
      editor.setDecorations(
        this.figures,
        inside.map((annotation) => decorationOf(annotation, document)),
      );
    }
  }
}

function decorationOf({ line, brief, details }: Annotation, document: vscode.TextDocument): vscode.DecorationOptions {
  const { end } = document.lineAt(line).range;
  const hoverMessage = details.map((detail) => new vscode.MarkdownString().appendText(detail));
  return { range: new vscode.Range(end, end), hoverMessage, renderOptions: { after: { contentText: brief } } };
}

export function register(server: Server, context: vscode.ExtensionContext): vscode.Disposable {
  const views = new MeasureViews(server, context);
  server.takeOver("oxide.profile", (target) => views.panelFor("profile", target).start());
  server.takeOver("oxide.tune", (target) => views.panelFor("tune", target).propose());
  // This tells the server that we ask the user first. The proposal itself comes as the command's answer.
  server.on("tuningProposal", () => undefined);
  server.on("tuningResult", (sweep) => {
    for (const panel of views.panels.values()) {
      panel.showSweepSoFar(sweep);
    }
  });
  server.on("runProgress", (progress) => {
    for (const panel of views.panels.values()) {
      panel.showProgress(progress);
    }
  });
  return vscode.Disposable.from(
    views.figures,
    keepConfirming(server, () => views.panels.values()),
    vscode.window.onDidChangeVisibleTextEditors(() => {
      views.annotate();
    }),
  );
}
