// The PTX beside the source: matching lines, other architectures, and the difference from the last save.

import * as vscode from "vscode";
import type { ShowDocumentParams } from "vscode-languageclient";
import type { Listing } from "./protocol";
import type { Server } from "./server";

const SAVED = "oxide-saved";
const ARCHITECTURES = {
  sm_75: "Turing",
  sm_80: "Ampere A100",
  sm_86: "Ampere",
  sm_89: "Ada",
  sm_90: "Hopper",
  sm_90a: "Hopper, with WGMMA",
  sm_100a: "Blackwell B200",
  sm_120: "Blackwell",
};

function key(uri: string | vscode.Uri): string {
  return (typeof uri === "string" ? vscode.Uri.parse(uri) : uri).toString();
}

class Listings {
  private readonly known = new Map<string, Listing>();
  private readonly saved = new Map<string, string>();
  readonly mark = vscode.window.createTextEditorDecorationType({
    isWholeLine: true,
    backgroundColor: new vscode.ThemeColor("editor.wordHighlightStrongBackground"),
    overviewRulerColor: new vscode.ThemeColor("editorOverviewRuler.wordHighlightStrongForeground"),
  });

  constructor(private readonly server: Server) {}

  private get active(): Listing | undefined {
    const editor = vscode.window.activeTextEditor;
    return editor && this.known.get(key(editor.document.uri));
  }

  changed(listing: Listing): void {
    const origins = listing.origins.map((chain) => chain.map(({ uri, line }) => ({ uri: key(uri), line })));
    this.known.set(key(listing.uri), { ...listing, origins });
    this.follow(false);
  }

  /** Marks, in every other editor, the lines that match the cursor's. */
  follow(reveals: boolean): void {
    const [from, listing] = [vscode.window.activeTextEditor, this.active];
    const [uri, line] = [from && key(from.document.uri), from?.selection.active.line ?? 0];
    void vscode.commands.executeCommand("setContext", "oxide-lsp.isListing", listing !== undefined);
    for (const editor of vscode.window.visibleTextEditors) {
      const own = key(editor.document.uri);
      const lines = listing
        ? (listing.origins[line] ?? []).filter((origin) => origin.uri === own).map((origin) => origin.line)
        : (this.known.get(own)?.origins ?? []).flatMap((chain, index) =>
            chain.some((origin) => origin.uri === uri && origin.line === line) ? [index] : [],
          );
      const ranges = lines.map((number) => new vscode.Range(number, 0, number, 0));
      editor.setDecorations(this.mark, ranges);
      if (reveals && ranges[0]) {
        editor.revealRange(ranges[0], vscode.TextEditorRevealType.InCenterIfOutsideViewport);
      }
    }
  }

  async pickArchitecture(): Promise<void> {
    const target = this.active?.target;
    const items = Object.entries(ARCHITECTURES).map(([label, description]) => ({ label, description }));
    const picked = target && (await vscode.window.showQuickPick(items, { title: "Show the PTX for" }));
    if (picked) {
      await this.server.execute("oxide.showPtx", { ...target, arch: picked.label });
    }
  }

  async diffWithSaved(): Promise<void> {
    const listing = this.active;
    const answer = listing && (await this.server.execute<{ ptx: string }>("oxide.savedPtx", listing.target));
    if (answer && "ptx" in answer) {
      const live = vscode.Uri.parse(listing.uri);
      const before = live.with({ scheme: SAVED, query: String(Date.now()) });
      this.saved.clear();
      this.saved.set(key(before), answer.ptx);
      await vscode.commands.executeCommand(
        "vscode.diff",
        before,
        live,
        `${listing.target.kernel ?? "PTX"}: saved ↔ now`,
      );
    }
  }

  provideTextDocumentContent(uri: vscode.Uri): string {
    return this.saved.get(key(uri)) ?? "";
  }

  /** All listings share one column, beside the source. */
  async show(uri: vscode.Uri, line: number | undefined): Promise<void> {
    const other = vscode.window.visibleTextEditors.find((editor) => this.known.has(key(editor.document.uri)));
    const selection = line === undefined ? undefined : new vscode.Range(line, 0, line, 0);
    await vscode.window.showTextDocument(uri, {
      viewColumn: other?.viewColumn ?? vscode.ViewColumn.Beside,
      preview: false,
      selection,
    });
    await vscode.commands.executeCommand("workbench.action.files.setActiveEditorReadonlyInSession");
  }
}

export function register(server: Server): vscode.Disposable {
  const listings = new Listings(server);
  server.on("listingChanged", (listing) => {
    listings.changed(listing);
  });
  server.middleware.window = {
    async showDocument(params: ShowDocumentParams, next) {
      if (!/\.(ptx|sass)$/.test(params.uri)) {
        return next(params, new vscode.CancellationTokenSource().token) as Promise<{ success: boolean }>;
      }
      await listings.show(vscode.Uri.parse(params.uri), params.selection?.start.line);
      return { success: true };
    },
  };
  const follow = (reveals: boolean) => () => {
    listings.follow(reveals);
  };
  return vscode.Disposable.from(
    listings.mark,
    vscode.window.onDidChangeTextEditorSelection(follow(true)),
    vscode.window.onDidChangeActiveTextEditor(follow(false)),
    vscode.workspace.onDidChangeTextDocument(follow(false)),
    vscode.workspace.registerTextDocumentContentProvider(SAVED, listings),
    vscode.commands.registerCommand("oxide-lsp.pickArchitecture", () => listings.pickArchitecture()),
    vscode.commands.registerCommand("oxide-lsp.diffWithSaved", () => listings.diffWithSaved()),
  );
}
