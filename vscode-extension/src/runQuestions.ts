// What the user is asked before a run or its outputs are saved. The server asks about anything that would be replaced.

import * as vscode from "vscode";
import type { Subject } from "./runMessages";

const WITH_OUTPUTS = {
  label: "The launch and its outputs",
  description: "as they are shown: a test that expects them",
  withOutputs: true,
};
const WITHOUT_OUTPUTS = { label: "The launch alone", description: "as it is in the fields", withOutputs: false };

export async function askHowToSave(
  subject: Subject,
  hasOutputs: boolean,
): Promise<{ name: string; withOutputs: boolean } | undefined> {
  // The run view takes the focus back between the questions, which would close the second.
  const ignoreFocusOut = true;
  const name = await vscode.window.showInputBox({ title: "Save this run as", value: subject.run, ignoreFocusOut });
  if (!name) {
    return undefined;
  }
  const picked = hasOutputs
    ? await vscode.window.showQuickPick([WITH_OUTPUTS, WITHOUT_OUTPUTS], { title: "Keep", ignoreFocusOut })
    : WITHOUT_OUTPUTS;
  return picked && { name, withOutputs: picked.withOutputs };
}

export async function askForFolder(subject: Subject): Promise<string | undefined> {
  const defaultUri = vscode.Uri.joinPath(vscode.Uri.parse(subject.uri), "..");
  const options = { title: "Save each output as .npy in", canSelectFolders: true, canSelectFiles: false, defaultUri };
  const folders = await vscode.window.showOpenDialog(options);
  return folders?.[0]?.fsPath;
}
