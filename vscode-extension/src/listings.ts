// The PTX beside the source: matching lines, other architectures, and the difference from the last save.

import * as vscode from "vscode";
import type { ShowDocumentParams } from "vscode-languageclient";
import { ListingMarks } from "./listingMarks";
import { isListing, key, ListingStore } from "./listingStore";
import { type Listing, LISTING_SCHEME } from "./protocol";
import type { Server } from "./server";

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

class Listings {
  readonly match = vscode.window.createTextEditorDecorationType({
    isWholeLine: true,
    backgroundColor: new vscode.ThemeColor("editor.wordHighlightStrongBackground"),
    overviewRulerColor: new vscode.ThemeColor("editorOverviewRuler.wordHighlightStrongForeground"),
  });

  constructor(
    private readonly server: Server,
    private readonly store: ListingStore,
  ) {}

  /** Has the server follow those of these documents that it may not know, as after a restart or a reload. */
  resume(documents: readonly vscode.TextDocument[]): void {
    for (const { uri } of documents) {
      const target = isListing(uri) && this.store.outOfDate(uri) && this.store.target(uri);
      if (target && this.server.isRunning) {
        void this.server.send("oxide.followListing", { ...target, listing: key(uri) });
      }
    }
  }

  /** Marks, in every other editor, the lines that match the cursor's. */
  markMatchingLines(reveals: boolean): void {
    const active = vscode.window.activeTextEditor;
    for (const editor of vscode.window.visibleTextEditors) {
      const lines = active ? this.matchingLines(active, editor.document.uri) : [];
      const ranges = lines.map((line) => new vscode.Range(line, 0, line, 0));
      editor.setDecorations(this.match, ranges);
      if (reveals && ranges[0]) {
        editor.revealRange(ranges[0], vscode.TextEditorRevealType.InCenterIfOutsideViewport);
      }
    }
  }

  private matchingLines(from: vscode.TextEditor, to: vscode.Uri): number[] {
    const line = from.selection.active.line;
    if (isListing(from.document.uri)) {
      const chain = this.store.origins(from.document.uri)[line] ?? [];
      return chain.filter((origin) => origin.uri === key(to)).map((origin) => origin.line);
    }
    const source = key(from.document.uri);
    return this.store
      .origins(to)
      .flatMap((chain, index) =>
        chain.some((origin) => origin.uri === source && origin.line === line) ? [index] : [],
      );
  }

  async pickArchitecture(uri = vscode.window.activeTextEditor?.document.uri): Promise<void> {
    const target = uri && this.store.target(uri);
    const items = Object.entries(ARCHITECTURES).map(([label, description]) => ({ label, description }));
    const picked = target && (await vscode.window.showQuickPick(items, { title: "Show the PTX for" }));
    if (picked) {
      await this.server.send("oxide.showPtx", { ...target, arch: picked.label });
    }
  }

  /** The left side is a listing too, so it follows each save. */
  async diffWithSaved(uri = vscode.window.activeTextEditor?.document.uri): Promise<void> {
    const target = uri && this.store.target(uri);
    if (!target) {
      return;
    }
    const saved = await this.server.send<Listing>("oxide.showPtx", { ...target, saved: true, quiet: true });
    if ("error" in saved) {
      void vscode.window.showErrorMessage(`oxide-lsp: ${saved.error}`);
      return;
    }
    const title = `${target.kernel ?? "PTX"}: saved ↔ now`;
    await vscode.commands.executeCommand("vscode.diff", vscode.Uri.parse(saved.uri), uri, title);
  }

  /** All listings share one column, beside the source. */
  async show(uri: vscode.Uri, line: number | undefined): Promise<void> {
    const other = vscode.window.visibleTextEditors.find((editor) => isListing(editor.document.uri));
    const selection = line === undefined ? undefined : new vscode.Range(line, 0, line, 0);
    const options = { viewColumn: other?.viewColumn ?? vscode.ViewColumn.Beside, preview: false, selection };
    // `showTextDocument` would keep the document open for minutes after its tab is closed.
    await vscode.commands.executeCommand("vscode.open", uri, options);
  }
}

export function register(server: Server, context: vscode.ExtensionContext): vscode.Disposable {
  const store = new ListingStore(server, vscode.Uri.joinPath(context.globalStorageUri, "listings").fsPath);
  const marks = new ListingMarks(store);
  const listings = new Listings(server, store);

  function redraw(): void {
    marks.update();
    listings.markMatchingLines(false);
  }

  server.on("listingChanged", (listing) => {
    store.heard(listing);
    redraw();
  });
  server.on("state", () => {
    store.forgetStates();
    redraw();
    listings.resume(vscode.workspace.textDocuments);
  });
  server.middleware.window = {
    async showDocument(params: ShowDocumentParams, next) {
      const uri = vscode.Uri.parse(params.uri);
      if (!isListing(uri)) {
        return next(params, new vscode.CancellationTokenSource().token) as Promise<{ success: boolean }>;
      }
      await listings.show(uri, params.selection?.start.line);
      return { success: true };
    },
  };
  return vscode.Disposable.from(
    listings.match,
    marks.register(),
    vscode.workspace.registerFileSystemProvider(LISTING_SCHEME, store, { isCaseSensitive: true, isReadonly: true }),
    vscode.window.onDidChangeTextEditorSelection(() => {
      listings.markMatchingLines(true);
    }),
    vscode.window.onDidChangeVisibleTextEditors((editors) => {
      redraw();
      listings.resume(editors.map((editor) => editor.document));
    }),
    vscode.window.onDidChangeActiveTextEditor(redraw),
    vscode.workspace.onDidChangeTextDocument(redraw),
    vscode.workspace.onDidCloseTextDocument(redraw),
    vscode.workspace.onDidRenameFiles(({ files }) => {
      store.follow(files);
    }),
    vscode.commands.registerCommand("oxide-lsp.pickArchitecture", (uri?: vscode.Uri) => listings.pickArchitecture(uri)),
    vscode.commands.registerCommand("oxide-lsp.diffWithSaved", (uri?: vscode.Uri) => listings.diffWithSaved(uri)),
  );
}
