// Shows that a listing is out of date, where that cannot scroll away: on its tab, in a banner, and by dimming it.

import * as vscode from "vscode";
import { isListing, type ListingStore } from "./listingStore";

export class ListingMarks implements vscode.FileDecorationProvider {
  private readonly dimmed = vscode.window.createTextEditorDecorationType({ opacity: "0.45" });
  private readonly banner = vscode.window.createTextEditorDecorationType({
    isWholeLine: true,
    backgroundColor: new vscode.ThemeColor("inputValidation.warningBackground"),
    before: { color: new vscode.ThemeColor("editorWarning.foreground"), fontWeight: "bold", margin: "0 4em 0 0" },
  });
  private readonly tabsChanged = new vscode.EventEmitter<vscode.Uri[]>();
  readonly onDidChangeFileDecorations = this.tabsChanged.event;
  /** What each tab has been given. */
  private readonly onTabs = new Map<string, string | undefined>();

  constructor(private readonly store: ListingStore) {}

  register(): vscode.Disposable {
    return vscode.Disposable.from(
      this.dimmed,
      this.banner,
      vscode.window.registerFileDecorationProvider(this),
      vscode.window.onDidChangeTextEditorVisibleRanges(({ textEditor }) => {
        this.mark(textEditor);
      }),
    );
  }

  provideFileDecoration(uri: vscode.Uri): vscode.FileDecoration | undefined {
    if (!isListing(uri)) {
      return undefined;
    }
    const reason = this.store.outOfDate(uri);
    this.onTabs.set(uri.toString(), reason);
    const color = new vscode.ThemeColor("list.warningForeground");
    return reason === undefined ? undefined : new vscode.FileDecoration("⚠", `Out of date: ${reason}`, color);
  }

  update(): void {
    const changed = [...this.onTabs]
      .map(([uri, reason]) => ({ uri: vscode.Uri.parse(uri), reason }))
      .filter(({ uri, reason }) => this.store.outOfDate(uri) !== reason);
    if (changed.length) {
      this.tabsChanged.fire(changed.map(({ uri }) => uri));
    }
    for (const editor of vscode.window.visibleTextEditors) {
      this.mark(editor);
    }
  }

  private mark(editor: vscode.TextEditor): void {
    const { document } = editor;
    if (!isListing(document.uri)) {
      return;
    }
    const reason = this.store.outOfDate(document.uri);
    if (reason === undefined) {
      editor.setDecorations(this.dimmed, []);
      editor.setDecorations(this.banner, []);
      return;
    }
    const topLine = editor.visibleRanges[0]?.start.line ?? 0;
    const text = `Out of date: ${reason.replace(/\s+/g, " ")}`;
    const range = new vscode.Range(topLine, 0, topLine, 0);
    editor.setDecorations(this.banner, [{ range, renderOptions: { before: { contentText: text } } }]);
    const above = new vscode.Range(0, 0, Math.max(topLine - 1, 0), topLine ? Number.MAX_SAFE_INTEGER : 0);
    const below = new vscode.Range(topLine + 1, 0, document.lineCount, 0);
    editor.setDecorations(this.dimmed, [above, below]);
  }
}
