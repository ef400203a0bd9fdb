// A finding's link opens its rule's page rendered. The server's own link names a Markdown file on its machine.

import * as vscode from "vscode";
import type { Server } from "./server";

const SHOW_RULE = "oxide-lsp.showRule";

export function register(server: Server): vscode.Disposable {
  const pages = new Map<string, vscode.Uri>();
  const handleFurther = server.middleware.handleDiagnostics;
  server.middleware.handleDiagnostics = (uri, diagnostics, next) => {
    for (const { code } of diagnostics) {
      if (typeof code === "object" && code.target.scheme === "file") {
        const rule = String(code.value);
        pages.set(rule, code.target);
        code.target = vscode.Uri.from({ scheme: "command", path: SHOW_RULE, query: JSON.stringify([rule]) });
      }
    }
    if (handleFurther) {
      handleFurther(uri, diagnostics, next);
    } else {
      next(uri, diagnostics);
    }
  };
  return vscode.commands.registerCommand(SHOW_RULE, (rule: string) => {
    const page = pages.get(rule);
    return page && vscode.commands.executeCommand("markdown.showPreviewToSide", page);
  });
}
