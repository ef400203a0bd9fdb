// A thin client: it shows what the server works out.

import * as vscode from "vscode";
import * as cargo from "./cargo";
import * as debugging from "./debugging";
import * as duplicates from "./duplicates";
import { Installer } from "./install";
import * as instances from "./instances";
import * as launches from "./launches";
import * as listings from "./listings";
import * as overview from "./overview";
import * as runView from "./runView";
import { isSource, Server } from "./server";
import * as testing from "./testing";

const MENTIONS_KERNELS = /\b(cuda_(device|host|core|std)|cust::|cutile|baracuda(_driver|_forge)?)\b|#\[kernel\b|__global__/;

const server = new Server();

export function activate(context: vscode.ExtensionContext): void {
  const installer = new Installer(context);
  let starting = Promise.resolve();
  let hasOffered = false;

  async function start(mayOffer: boolean): Promise<void> {
    const command = (await installer.find()) ?? (mayOffer ? await installer.offer() : undefined);
    if (command) {
      await server.start(command).catch(() => {
        void vscode.window.showErrorMessage(
          `"${command}" could not be started. Correct or clear oxide-lsp.server.path.`,
        );
      });
    }
  }

  const restart = (mayOffer = false) => (starting = starting.then(() => start(mayOffer)));
  const ensureStarted = () => (starting = starting.then(() => (server.isRunning ? undefined : start(true))));

  /** Someone who writes no kernels is never asked to install anything. */
  function opened(document: vscode.TextDocument): void {
    if (!hasOffered && isSource(document) && MENTIONS_KERNELS.test(document.getText())) {
      hasOffered = true;
      void ensureStarted();
    }
  }

  launches.register(server);
  context.subscriptions.push(
    duplicates.register(server),
    listings.register(server),
    runView.register(server, context),
    debugging.register(server),
    instances.register(server),
    cargo.register(server),
    overview.register(server, ensureStarted),
    testing.register(server),
    vscode.commands.registerCommand("oxide-lsp.restart", () => restart(true)),
    vscode.workspace.onDidOpenTextDocument(opened),
    vscode.workspace.onDidSaveTextDocument(opened),
    vscode.workspace.onDidGrantWorkspaceTrust(() => restart()),
    vscode.workspace.onDidChangeConfiguration((event) => event.affectsConfiguration("oxide-lsp.server") && restart()),
  );
  void restart();
  vscode.workspace.textDocuments.forEach(opened);
}

export function deactivate(): Promise<void> {
  return server.stop();
}
