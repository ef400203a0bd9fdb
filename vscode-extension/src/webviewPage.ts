// The HTML of a tab whose page is one script and one style sheet from webview/.

import { randomUUID } from "node:crypto";
import * as vscode from "vscode";

/** `files` is the folder with `NAME.js` and `NAME.css`. */
export function webviewPage(webview: vscode.Webview, files: vscode.Uri, name: string): string {
  const nonce = randomUUID();
  const file = (suffix: string) => webview.asWebviewUri(vscode.Uri.joinPath(files, name + suffix)).toString();
  return `<!DOCTYPE html><html lang="en"><head><meta charset="utf-8">
    <meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src ${webview.cspSource}; script-src 'nonce-${nonce}'">
    <link rel="stylesheet" href="${file(".css")}"></head>
    <body><script nonce="${nonce}" src="${file(".js")}"></script></body></html>`;
}
