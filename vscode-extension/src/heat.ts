// Marks the lines that a kernel's estimated time goes to, with a bar at the gutter's edge and their shares.

import * as vscode from "vscode";
import type { Heat } from "./costProtocol";
import { isSource, type Server } from "./server";

const PAUSE_MS = 100;
/** From the hottest down. A line has the first level whose least share it reaches. */
const LEVELS = [
  { leastShare: 0.5, colour: "#e5484d", width: "5px" },
  { leastShare: 0.2, colour: "#f08c00", width: "4px" },
  { leastShare: 0, colour: "#d9b800", width: "3px" },
];

/** An icon in the gutter itself would take the clicks that set breakpoints. */
function decorationOf({ colour, width }: (typeof LEVELS)[number]): vscode.TextEditorDecorationType {
  return vscode.window.createTextEditorDecorationType({
    isWholeLine: true,
    borderColor: colour,
    borderStyle: "solid",
    borderWidth: `0 0 0 ${width}`,
    overviewRulerColor: colour,
    overviewRulerLane: vscode.OverviewRulerLane.Left,
    after: { color: new vscode.ThemeColor("editorCodeLens.foreground"), margin: "0 0 0 2em" },
  });
}

function mark({ line, share }: Heat["lines"][number]): vscode.DecorationOptions {
  const contentText = `≈ ${(share * 100).toFixed(0)}% of the time`;
  return { range: new vscode.Range(line, 0, line, 0), renderOptions: { after: { contentText } } };
}

export function register(server: Server): vscode.Disposable {
  const levels = LEVELS.map((level) => ({ ...level, decoration: decorationOf(level) }));
  let timer: NodeJS.Timeout | undefined;
  /** Counts the rounds of questions, so that an answer from before the last one is dropped. */
  let round = 0;

  function show(editor: vscode.TextEditor, lines: Heat["lines"]): void {
    for (const level of levels) {
      const own = lines.filter(({ share }) => levels.find(({ leastShare }) => share >= leastShare) === level);
      editor.setDecorations(level.decoration, own.map(mark));
    }
  }

  async function refresh(editor: vscode.TextEditor): Promise<void> {
    const askedIn = round;
    const heat = await server.ask<Heat>("oxide/heat", { uri: editor.document.uri.toString() });
    if (askedIn === round) {
      show(editor, heat?.version === editor.document.version ? heat.lines : []);
    }
  }

  function sourceEditors(): vscode.TextEditor[] {
    return vscode.window.visibleTextEditors.filter(({ document }) => isSource(document));
  }

  function refreshSoon(): void {
    timer ??= setTimeout(() => {
      timer = undefined;
      round += 1;
      for (const editor of sourceEditors()) {
        void refresh(editor);
      }
    }, PAUSE_MS);
  }

  server.on("changed", refreshSoon);
  return vscode.Disposable.from(
    ...levels.map(({ decoration }) => decoration),
    vscode.window.onDidChangeVisibleTextEditors(refreshSoon),
    vscode.workspace.onDidChangeTextDocument(({ document, contentChanges }) => {
      if (contentChanges.length && isSource(document)) {
        // A kernel may use what was edited in another file.
        round += 1;
        for (const editor of sourceEditors()) {
          show(editor, []);
        }
        refreshSoon();
      }
    }),
  );
}
