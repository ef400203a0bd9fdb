// Choosing Cargo features, and `cargo fetch`.

import * as vscode from "vscode";
import type { FeatureChoice, Features } from "./protocol";
import type { Server } from "./server";

/** The settings under `oxide-lsp.compile` that say which features are on. */
interface FeatureSettings {
  features: string[];
  default_features: boolean;
}

const AUTOMATIC: FeatureSettings = { features: [], default_features: true };

/** Such as "default, wide (chosen automatically)". */
export function describeFeatures({ features, default_features, automatic }: Features): string {
  const names = default_features ? ["default", ...features] : [...features, "no default"];
  return automatic ? `${names.join(", ")} (chosen automatically)` : names.join(", ");
}

function settingsFor(features: string[], hasDefault: boolean): FeatureSettings {
  // An empty list would leave the choice to the server.
  const isOnlyDefault = hasDefault && features.length === 0;
  return { features: isOnlyDefault ? ["default"] : features, default_features: hasDefault };
}

function askForFeatures(choice: FeatureChoice): Promise<FeatureSettings | undefined> {
  const defaults = { label: "default features", picked: choice.default_features };
  const named = choice.available.map((name) => ({ label: name, picked: choice.features.includes(name) }));

  const picker = vscode.window.createQuickPick();
  picker.title = `Cargo features of ${choice.package}`;
  picker.placeholder = choice.automatic
    ? "These were chosen automatically"
    : "The wand above leaves the choice to oxide-lsp";
  picker.canSelectMany = true;
  picker.ignoreFocusOut = true;
  picker.buttons = [{ iconPath: new vscode.ThemeIcon("wand"), tooltip: "Choose automatically" }];
  picker.items = [defaults, ...named];
  picker.selectedItems = picker.items.filter((item) => item.picked);

  return new Promise((resolve) => {
    const finish = (settings: FeatureSettings) => {
      resolve(settings);
      picker.hide();
    };
    picker.onDidTriggerButton(() => {
      finish(AUTOMATIC);
    });
    picker.onDidAccept(() => {
      const ticked = picker.selectedItems;
      const features = named.filter((item) => ticked.includes(item)).map(({ label }) => label);
      finish(settingsFor(features, ticked.includes(defaults)));
    });
    picker.onDidHide(() => {
      resolve(undefined);
      picker.dispose();
    });
    picker.show();
  });
}

/** In the workspace's settings, or in the user's if no folder is open. */
async function store(settings: FeatureSettings): Promise<void> {
  const section = vscode.workspace.getConfiguration("oxide-lsp.compile");
  const hasWorkspace = vscode.workspace.workspaceFolders !== undefined;
  const scope = hasWorkspace ? vscode.ConfigurationTarget.Workspace : vscode.ConfigurationTarget.Global;
  for (const name of ["features", "default_features"] as const) {
    const values = section.inspect(name);
    const inherited = (hasWorkspace ? values?.globalValue : undefined) ?? values?.defaultValue;
    const isInherited = JSON.stringify(settings[name]) === JSON.stringify(inherited);
    await section.update(name, isInherited ? undefined : settings[name], scope);
  }
}

async function chooseFeatures(choice: FeatureChoice): Promise<void> {
  if (choice.settings_file !== null) {
    const file = vscode.Uri.parse(choice.settings_file);
    await vscode.window.showTextDocument(file);
    void vscode.window.showInformationMessage(
      `${vscode.workspace.asRelativePath(file)} sets the features, and overrides the editor's settings. ` +
        `Change them there. ${choice.package} has: ${choice.available.join(", ")}.`,
    );
    return;
  }
  const settings = await askForFeatures(choice);
  if (settings) {
    await store(settings).catch((error: unknown) => {
      void vscode.window.showErrorMessage(`The features could not be saved: ${(error as Error).message}`);
    });
  }
}

export function register(server: Server): vscode.Disposable {
  async function onActiveFile(command: string): Promise<void> {
    const uri = server.activeSource();
    if (uri !== undefined) {
      await server.execute(command, { uri });
    }
  }

  server.on("chooseFeatures", chooseFeatures);
  return vscode.Disposable.from(
    vscode.commands.registerCommand("oxide-lsp.chooseFeatures", () => onActiveFile("oxide.chooseFeatures")),
    vscode.commands.registerCommand("oxide-lsp.fetch", () => onActiveFile("oxide.fetch")),
  );
}
