// Find the server, or install the wheel that the extension carries.

import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import * as fs from "node:fs/promises";
import * as path from "node:path";
import { promisify } from "node:util";
import * as vscode from "vscode";

const PYTHONS = ["python3", "python3.14", "python3.13", "python3.12", "python3.11", "python"];
const IS_WINDOWS = process.platform === "win32";
const DONE = "installed";

const run = promisify(execFile);

function program(folder: string, name: string): string {
  return path.join(folder, IS_WINDOWS ? `${name}.exe` : name);
}

async function exists(file: string): Promise<boolean> {
  return fs.access(file).then(
    () => true,
    () => false,
  );
}

/** A relative entry of PATH would be in the workspace. */
async function onPath(name: string): Promise<string | undefined> {
  for (const folder of (process.env.PATH ?? "").split(path.delimiter).filter((one) => path.isAbsolute(one))) {
    if (await exists(program(folder, name))) {
      return program(folder, name);
    }
  }
  return undefined;
}

async function findPython(): Promise<string> {
  for (const name of PYTHONS) {
    const found = await onPath(name);
    const check = ["-I", "-c", "import sys, ensurepip; sys.exit(sys.version_info < (3, 11))"];
    if (found && (await run(found, check).catch(() => undefined))) {
      return found;
    }
  }
  throw new Error("it needs Python 3.11 or later on PATH, with venv (on Debian and Ubuntu: apt install python3-venv)");
}

export class Installer {
  constructor(private readonly context: vscode.ExtensionContext) {}

  /** Each wheel gets an environment of its own, so an update never changes a server that is running. */
  private async places(): Promise<{ wheel: string; home: string; scripts: string }> {
    const out = this.context.asAbsolutePath("out");
    const wheel = path.join(out, (await fs.readdir(out)).find((name) => name.endsWith(".whl")) ?? "");
    const digest = createHash("sha256").update(await fs.readFile(wheel));
    const home = path.join(this.context.globalStorageUri.fsPath, `server-${digest.digest("hex").slice(0, 12)}`);
    return { wheel, home, scripts: path.join(home, IS_WINDOWS ? "Scripts" : "bin") };
  }

  async find(): Promise<string | undefined> {
    const chosen =
      vscode.workspace.getConfiguration("oxide-lsp").get<string>("server.path", "") || (await onPath("oxide-lsp"));
    if (chosen) {
      return chosen;
    }
    const { home, scripts } = await this.places();
    return (await exists(path.join(home, DONE))) ? program(scripts, "oxide-lsp") : undefined;
  }

  /** Tells whether it has worked. If not, the user is told why. */
  async installWithProgress(): Promise<boolean> {
    const progress = { location: vscode.ProgressLocation.Notification, title: "Installing the oxide-lsp server" };
    try {
      await vscode.window.withProgress(progress, () => this.install());
      return true;
    } catch (error) {
      const { stderr, message } = error as Error & { stderr?: string };
      const reason = stderr?.trim().split("\n").pop() ?? message;
      void vscode.window.showErrorMessage(`The oxide-lsp server was not installed: ${reason}`);
      return false;
    }
  }

  private async install(): Promise<void> {
    const { wheel, home, scripts } = await this.places();
    await run(await findPython(), ["-I", "-m", "venv", "--clear", home]);
    await run(
      program(scripts, "python"),
      ["-I", "-m", "pip", "install", "--quiet", "--disable-pip-version-check", wheel],
      { cwd: home },
    );
    await fs.writeFile(path.join(home, DONE), "");
    for (const name of await fs.readdir(path.dirname(home))) {
      if (name.startsWith("server-") && name !== path.basename(home)) {
        await fs.rm(path.join(path.dirname(home), name), { recursive: true, force: true }).catch(() => undefined);
      }
    }
  }
}
