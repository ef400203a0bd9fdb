// A kernel's launches, in the view that VS Code has for references.

import * as vscode from "vscode";
import type { Location } from "vscode-languageclient";
import type { Launches } from "./protocol";
import type { Server } from "./server";

function converted({ uri, range: { start, end } }: Location): vscode.Location {
  const range = new vscode.Range(start.line, start.character, end.line, end.character);
  return new vscode.Location(vscode.Uri.parse(uri), range);
}

async function peek({ definition, locations }: Launches): Promise<void> {
  const { uri, range } = converted(definition);
  await vscode.commands.executeCommand("editor.action.showReferences", uri, range.start, locations.map(converted));
}

export function register(server: Server): void {
  server.on("showLaunches", peek);
}
