// Saved runs in the Testing view.

import * as vscode from "vscode";
import type { RunResult, SavedRun, Target } from "./protocol";
import { isSource, type Server } from "./server";

const FILES = "**/oxide-runs.toml";
const SOURCES = "**/{*.rs,*.cu,*.cuh,Cargo.toml,oxide-lsp.toml}";

function failures(result: RunResult): vscode.TestMessage[] {
  const errors = [...result.objections, ...result.findings].filter(({ severity }) => severity === "error");
  const placed = errors.map(({ message, file, line }) => {
    const location =
      file && line ? new vscode.Location(vscode.Uri.file(file), new vscode.Position(line - 1, 0)) : undefined;
    return Object.assign(new vscode.TestMessage(message), { location });
  });
  const texts = [...result.caveats, ...(result.mismatches ?? [])];
  return [...texts.map((text) => new vscode.TestMessage(text)), ...placed];
}

export function register(server: Server): vscode.Disposable {
  const controller = vscode.tests.createTestController("oxide-lsp", "GPU kernels");
  const watcher = vscode.workspace.createFileSystemWatcher(FILES);
  const sourceWatcher = vscode.workspace.createFileSystemWatcher(SOURCES);
  const targets = new WeakMap<vscode.TestItem, Target>();
  let isListed = false;

  async function read(file: vscode.Uri): Promise<void> {
    const runs = (await server.ask<SavedRun[]>("oxide/savedRuns", { uri: file.toString() })) ?? [];
    const group = controller.createTestItem(file.toString(), vscode.workspace.asRelativePath(file), file);
    for (const { name, uri, kernel, line } of runs) {
      const item = controller.createTestItem(name, name, file);
      Object.assign(item, { description: kernel, range: new vscode.Range(line, 0, line, 0) });
      targets.set(item, { uri, run: name });
      group.children.add(item);
    }
    controller.items.delete(group.id);
    if (runs.length) {
      controller.items.add(group);
    }
  }

  async function readAll(): Promise<void> {
    isListed = server.isRunning;
    await Promise.all((await vscode.workspace.findFiles(FILES, "**/target/**")).map(read));
  }

  function chosen({ include, exclude }: vscode.TestRunRequest): [vscode.TestItem, Target][] {
    const expand = (item: vscode.TestItem): [vscode.TestItem, Target][] => {
      const target = targets.get(item);
      const inside = target
        ? [[item, target] as [vscode.TestItem, Target]]
        : [...item.children].flatMap(([, one]) => expand(one));
      return exclude?.includes(item) ? [] : inside;
    };
    return (include ?? [...controller.items].map(([, item]) => item)).flatMap(expand);
  }

  async function run(request: vscode.TestRunRequest, token: vscode.CancellationToken): Promise<void> {
    const record = controller.createTestRun(request);
    for (const [item, target] of chosen(request)) {
      if (token.isCancellationRequested) {
        break;
      }
      record.started(item);
      const answer = await server.execute<RunResult>("oxide.run", { ...target, quiet: true }, token);
      if ("error" in answer) {
        record.errored(item, new vscode.TestMessage(answer.error));
        continue;
      }
      record.appendOutput(`${answer.text}\n`.replaceAll("\n", "\r\n"), undefined, item);
      if (answer.outdated) {
        record.errored(item, new vscode.TestMessage(`Out of date: ${answer.outdated}. Run it again.`));
      } else if (answer.passed) {
        record.passed(item, answer.timing?.median_ms);
      } else {
        record.failed(item, failures(answer));
      }
    }
    record.end();
  }

  /** VS Code then shows the results as outdated. What Cargo generates is no edit. */
  function invalidate(file: vscode.Uri): void {
    if (!vscode.workspace.asRelativePath(file).split("/").includes("target")) {
      controller.invalidateTestResults();
    }
  }

  controller.refreshHandler = readAll;
  controller.createRunProfile("Run", vscode.TestRunProfileKind.Run, run, true);
  controller.createRunProfile("Debug", vscode.TestRunProfileKind.Debug, async (request) => {
    const [first] = chosen(request);
    await (first && server.execute("oxide.debug", first[1]));
  });
  server.on("changed", () => isListed || readAll());
  return vscode.Disposable.from(
    controller,
    watcher,
    watcher.onDidCreate(read),
    watcher.onDidChange(read),
    watcher.onDidDelete(read),
    watcher.onDidChange(invalidate),
    sourceWatcher,
    sourceWatcher.onDidChange(invalidate),
    sourceWatcher.onDidDelete(invalidate),
    vscode.workspace.onDidChangeTextDocument(({ document, contentChanges }) => {
      if (contentChanges.length && isSource(document)) {
        invalidate(document.uri);
      }
    }),
  );
}
