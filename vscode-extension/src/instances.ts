// The picker for one instance of a generic kernel, and for what to do with it.

import * as vscode from "vscode";
import type { InstanceChoice, Overview } from "./protocol";
import type { Server } from "./server";

const ACTIONS = [
  { label: "$(code) Show PTX", command: "oxide.showPtx" },
  { label: "$(play) Run", command: "oxide.run" },
  { label: "$(debug-alt) Debug", command: "oxide.debug" },
];

/** The name of the instance with these generic arguments. The user may have typed the brackets or the kernel too. */
function instanceName(kernel: string, typed: string): string {
  const opening = [`${kernel}::<`, `${kernel}<`, "::<", "<"].find((start) => typed.startsWith(start));
  return opening ? `${kernel}::<${typed.slice(opening.length)}` : `${kernel}::<${typed}>`;
}

/** It lists the known instances, until the user types arguments for another. */
function askForInstance({ kernel, parameters, instances }: InstanceChoice): Promise<string | undefined> {
  const known = instances.map(({ name, summary }) => ({ label: name, detail: summary }));
  const picker = vscode.window.createQuickPick();
  picker.title = `${kernel}<${parameters.join(", ")}>`;
  picker.placeholder = known.length ? "Choose an instance, or type generic arguments" : "Type the generic arguments";
  picker.items = known;
  picker.ignoreFocusOut = true; // the user may need to look up a type
  const typedInstance = (): string | undefined => {
    const typed = picker.value.trim();
    if (typed === "") {
      return undefined;
    }
    return known.some(({ label }) => label === typed) ? typed : instanceName(kernel, typed);
  };
  picker.onDidChangeValue(() => {
    const label = typedInstance();
    picker.items = label === undefined ? known : [{ label, alwaysShow: true }];
  });
  return new Promise((resolve) => {
    picker.onDidAccept(() => {
      // The list lags behind quick typing.
      const chosen = typedInstance() ?? picker.selectedItems[0]?.label;
      if (chosen) {
        resolve(chosen);
        picker.hide();
      }
    });
    picker.onDidHide(() => {
      resolve(undefined);
      picker.dispose();
    });
    picker.show();
  });
}

async function pickInstance(server: Server, choice: InstanceChoice): Promise<void> {
  const instance = await askForInstance(choice);
  if (instance === undefined) {
    return;
  }
  const action = await vscode.window.showQuickPick(ACTIONS, { title: instance, ignoreFocusOut: true });
  if (action) {
    await server.perform(action.command, { uri: choice.uri, kernel: instance });
  }
}

/** For the palette, which has no kernel at hand as a lens has. */
async function pickInstanceInActiveFile(server: Server): Promise<void> {
  const uri = server.activeSource();
  if (uri === undefined) {
    return;
  }
  const overview = await server.ask<Overview>("oxide/overview", { uri });
  const kernels = overview?.kernels ?? [];
  const names = kernels.filter((kernel) => kernel.uri === uri && kernel.generic).map(({ name }) => name);
  if (names.length === 0) {
    void vscode.window.showInformationMessage("This file has no generic kernel.");
    return;
  }
  const kernel = names.length === 1 ? names[0] : await vscode.window.showQuickPick(names, { title: "Which kernel?" });
  if (kernel) {
    await server.execute("oxide.pickInstance", { uri, kernel });
  }
}

export function register(server: Server): vscode.Disposable {
  server.on("pickInstance", (choice) => pickInstance(server, choice));
  return vscode.commands.registerCommand("oxide-lsp.pickInstance", () => pickInstanceInActiveFile(server));
}
