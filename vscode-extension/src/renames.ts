// Where a source is after a file or a folder has been renamed in the editor.

import * as vscode from "vscode";

export type Renames = vscode.FileRenameEvent["files"];

/** Its new URI, or undefined if none of the renames concerns it. */
export function afterRenames(uri: string, renames: Renames): string | undefined {
  const source = vscode.Uri.parse(uri).toString();
  for (const { oldUri, newUri } of renames) {
    const oldPlace = oldUri.toString();
    if (source === oldPlace || source.startsWith(`${oldPlace}/`)) {
      return newUri.toString() + source.slice(oldPlace.length);
    }
  }
  return undefined;
}
