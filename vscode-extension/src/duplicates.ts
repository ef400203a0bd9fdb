// rust-analyzer reports many of the compiler's errors too. Ours are hidden while its copy is shown.

import * as vscode from "vscode";
import type { Server } from "./server";

const THEIRS = ["rustc", "rust-analyzer", "clippy"];
/** Our copies get a name of their own, since rust-analyzer's are called `rustc` too. */
const OURS: Record<string, string | undefined> = { rustc: "oxide-lsp preview", "cargo-oxide": "cargo-oxide" };

function codeOf({ code }: vscode.Diagnostic): string {
  return String(typeof code === "object" ? code.value : code);
}

function isRepeated(ours: vscode.Diagnostic, all: vscode.Diagnostic[]): boolean {
  return all.some(
    (other) =>
      THEIRS.includes(other.source ?? "") &&
      other.severity === ours.severity &&
      other.range.start.line <= ours.range.end.line &&
      ours.range.start.line <= other.range.end.line &&
      (codeOf(other) === codeOf(ours) || codeOf(ours) === "rustc"),
  );
}

export function register(server: Server): vscode.Disposable {
  const refreshers = new Map<string, () => void>();
  server.on("state", () => {
    refreshers.clear();
  });
  // Without pulls the server pushes, and then a file's diagnostics can be set again at any time.
  server.middleware.provideDiagnostics = () => undefined;
  server.middleware.handleDiagnostics = (uri, diagnostics, next) => {
    const compiled = diagnostics.filter((one) => OURS[one.source ?? ""]);
    for (const one of compiled) {
      one.source = OURS[one.source ?? ""];
    }
    let shown: vscode.Diagnostic[] | undefined;
    const refresh = (): void => {
      const all = vscode.languages.getDiagnostics(uri);
      const kept = diagnostics.filter((one) => !compiled.includes(one) || !isRepeated(one, all));
      if (kept.length !== shown?.length || kept.some((one, index) => one !== shown?.[index])) {
        next(uri, (shown = kept));
      }
    };
    refreshers.delete(uri.toString());
    if (compiled.length) {
      refreshers.set(uri.toString(), refresh);
    }
    refresh();
  };
  return vscode.languages.onDidChangeDiagnostics(({ uris }) => {
    uris.forEach((uri) => refreshers.get(uri.toString())?.());
  });
}
