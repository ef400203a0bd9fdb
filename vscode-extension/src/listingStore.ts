// The text of each PTX and SASS document, as a read-only file system, and whether a live server has confirmed it.

import * as fs from "node:fs";
import * as path from "node:path";
import * as vscode from "vscode";
import { type Listing, LISTING_SCHEME, type Target } from "./protocol";
import { afterRenames, type Renames } from "./renames";
import type { Server } from "./server";

const CHANGED = "the source has changed since this was made";
const MOST_STORED = 64;

/** What outlives the server and the window. */
interface Stored {
  target: Target;
  lastGoodText: string;
  modified: number;
}

export function key(uri: string | vscode.Uri): string {
  return (typeof uri === "string" ? vscode.Uri.parse(uri) : uri).toString();
}

export function isListing(uri: vscode.Uri): boolean {
  return uri.scheme === LISTING_SCHEME;
}

export class ListingStore implements vscode.FileSystemProvider {
  private readonly stored = new Map<string, Stored>();
  /** The last word on each listing from the server that is running now. */
  private readonly states = new Map<string, Listing>();
  private readonly filesChanged = new vscode.EventEmitter<vscode.FileChangeEvent[]>();
  readonly onDidChangeFile = this.filesChanged.event;

  constructor(
    private readonly server: Server,
    private readonly folder: string,
  ) {
    this.removeOldest();
  }

  // Freshness

  /** Why a listing may not be what its source gives now. It is out of date unless all of this shows otherwise. */
  outOfDate(uri: vscode.Uri): string | undefined {
    const state = this.states.get(key(uri));
    if (state === undefined) {
      return this.server.isRunning ? "waiting for the compiler" : "the oxide-lsp server is not running";
    }
    if (state.out_of_date !== null) {
      return state.out_of_date;
    }
    const opened = new Map(vscode.workspace.textDocuments.map((document) => [key(document.uri), document]));
    const isUnchanged = ({ uri, version }: Listing["inputs"][number]) => {
      const document = opened.get(uri);
      return version === null ? !document?.isDirty : document?.version === version;
    };
    const shownText = opened.get(key(uri))?.getText() ?? state.ptx;
    return shownText === state.ptx && state.inputs.every(isUnchanged) ? undefined : CHANGED;
  }

  /** For each line, the source lines that it comes from. A listing that is out of date has none. */
  origins(uri: vscode.Uri): Listing["origins"] {
    const origins = this.states.get(key(uri))?.origins;
    return origins && !this.outOfDate(uri) ? origins : [];
  }

  target(uri: vscode.Uri): Target | undefined {
    return this.find(uri)?.target;
  }

  heard(state: Listing): void {
    const uri = vscode.Uri.parse(state.uri);
    const origins = state.origins.map((chain) => chain.map((origin) => ({ ...origin, uri: key(origin.uri) })));
    const inputs = state.inputs.map((input) => ({ ...input, uri: key(input.uri) }));
    this.states.set(key(uri), { ...state, origins, inputs });

    const before = this.find(uri);
    const lastGoodText = state.out_of_date === null ? state.ptx : (before?.lastGoodText ?? "");
    if (lastGoodText !== before?.lastGoodText) {
      // VS Code reads a file again only if its time has advanced.
      const modified = Math.max(Date.now(), (before?.modified ?? 0) + 1);
      this.store(uri, { target: state.target, lastGoodText, modified });
      this.filesChanged.fire([{ type: vscode.FileChangeType.Changed, uri }]);
    } else if (JSON.stringify(state.target) !== JSON.stringify(before.target)) {
      this.store(uri, { ...before, target: state.target });
    }
  }

  /** A server that is down or starting does not hear of a rename, so the next one must be given the new name. */
  follow(renames: Renames): void {
    for (const [listing, stored] of this.stored) {
      const uri = afterRenames(stored.target.uri, renames);
      if (uri !== undefined) {
        this.store(vscode.Uri.parse(listing), { ...stored, target: { ...stored.target, uri } });
      }
    }
  }

  /** What one server has confirmed means nothing once it is gone. */
  forgetStates(): void {
    this.states.clear();
  }

  // Storage

  private fileOf(uri: vscode.Uri): string {
    const ownFolderName = path.posix.basename(path.posix.dirname(uri.path));
    return path.join(this.folder, `${ownFolderName}.json`);
  }

  private find(uri: vscode.Uri): Stored | undefined {
    if (!this.stored.has(key(uri))) {
      try {
        this.stored.set(key(uri), JSON.parse(fs.readFileSync(this.fileOf(uri), "utf8")) as Stored);
      } catch {
        return undefined;
      }
    }
    return this.stored.get(key(uri));
  }

  private store(uri: vscode.Uri, stored: Stored): void {
    this.stored.set(key(uri), stored);
    try {
      fs.mkdirSync(this.folder, { recursive: true });
      fs.writeFileSync(this.fileOf(uri), JSON.stringify(stored));
    } catch {
      // On a full disk the listing works until the window is reloaded.
    }
  }

  private removeOldest(): void {
    try {
      const files = fs.readdirSync(this.folder).map((name) => path.join(this.folder, name));
      files.sort((first, second) => fs.statSync(second).mtimeMs - fs.statSync(first).mtimeMs);
      for (const file of files.slice(MOST_STORED)) {
        fs.rmSync(file, { force: true });
      }
    } catch {
      // There is no folder yet, or another window is doing the same.
    }
  }

  // The file system

  private required(uri: vscode.Uri): Stored {
    const stored = this.find(uri);
    if (stored === undefined) {
      throw vscode.FileSystemError.FileNotFound(uri);
    }
    return stored;
  }

  stat(uri: vscode.Uri): vscode.FileStat {
    const { lastGoodText, modified } = this.required(uri);
    return { type: vscode.FileType.File, ctime: 0, mtime: modified, size: Buffer.byteLength(lastGoodText) };
  }

  readFile(uri: vscode.Uri): Uint8Array {
    return Buffer.from(this.required(uri).lastGoodText);
  }

  readDirectory(): [] {
    return [];
  }

  watch(): vscode.Disposable {
    return vscode.Disposable.from();
  }

  readonly createDirectory = refuse;
  readonly writeFile = refuse;
  readonly delete = refuse;
  readonly rename = refuse;
}

function refuse(uri: vscode.Uri): never {
  throw vscode.FileSystemError.NoPermissions(uri);
}
