// A thin client: it shows what the server works out.

import * as vscode from "vscode";
import * as cargo from "./cargo";
import * as debugging from "./debugging";
import * as duplicates from "./duplicates";
import * as heat from "./heat";
import * as instances from "./instances";
import * as launches from "./launches";
import * as listings from "./listings";
import * as measureView from "./measureView";
import * as overview from "./overview";
import * as ruleLinks from "./ruleLinks";
import * as runView from "./runView";
import { Server } from "./server";
import * as supervisor from "./supervisor";
import * as testing from "./testing";

const server = new Server();

export function activate(context: vscode.ExtensionContext): void {
  launches.register(server);
  context.subscriptions.push(
    duplicates.register(server),
    ruleLinks.register(server),
    listings.register(server, context),
    runView.register(server, context),
    measureView.register(server, context),
    debugging.register(server),
    instances.register(server),
    cargo.register(server),
    heat.register(server),
    overview.register(server),
    testing.register(server),
    supervisor.register(server, context),
  );
}

export function deactivate(): Promise<void> {
  return server.stop();
}
