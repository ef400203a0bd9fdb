// The emulator's debug adapter. Python takes half a second to load it, so after a session the next one's is started early.

import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import * as vscode from "vscode";
import { type Message, StreamMessageReader, StreamMessageWriter } from "vscode-languageclient/node";

const SPARE_LIFETIME_MS = 10 * 60 * 1000;

type CommandLine = readonly [string, ...string[]];

/** DAP is framed as LSP is. */
class AdapterProcess extends vscode.Disposable implements vscode.DebugAdapter {
  private readonly messages = new vscode.EventEmitter<vscode.DebugProtocolMessage>();
  readonly onDidSendMessage = this.messages.event;
  private readonly child: ChildProcessWithoutNullStreams;
  private readonly writer: StreamMessageWriter;
  private errors = "";
  hasEnded = false;
  onDisposed: (() => void) | undefined;

  constructor(readonly command: CommandLine) {
    super(() => {
      this.stop();
    });
    const [program, ...args] = command;
    this.child = spawn(program, args);
    this.writer = new StreamMessageWriter(this.child.stdin);
    new StreamMessageReader(this.child.stdout).listen((message) => {
      this.messages.fire(message);
    });
    this.child.stderr.on("data", (text: Buffer) => (this.errors += text.toString()));
    this.child.on("error", (error) => (this.errors += error.message));
    this.child.on("close", (status) => {
      this.end(status);
    });
  }

  handleMessage(message: vscode.DebugProtocolMessage): void {
    this.writer.write(message as Message).catch(() => undefined); // `end` reports a process that has gone
  }

  private stop(): void {
    this.hasEnded = true;
    this.child.kill();
    this.onDisposed?.();
  }

  private end(status: number | null): void {
    const hasFailed = !this.hasEnded && status !== 0;
    this.hasEnded = true;
    if (hasFailed) {
      const output = `The debugger has ended unexpectedly. ${this.errors}`;
      this.messages.fire({ seq: 0, type: "event", event: "output", body: { category: "important", output } });
      this.messages.fire({ seq: 0, type: "event", event: "terminated" });
    }
  }
}

export class EmulatorAdapters implements vscode.Disposable {
  private spare: AdapterProcess | undefined;
  private expiry: NodeJS.Timeout | undefined;

  take(command: CommandLine): vscode.DebugAdapterDescriptor {
    const spare = this.spare;
    const isUsable = spare && !spare.hasEnded && spare.command.join("\0") === command.join("\0");
    const adapter = isUsable ? spare : new AdapterProcess(command);
    if (isUsable) {
      this.spare = undefined;
    }
    adapter.onDisposed = () => {
      this.startSpare(command);
    };
    return new vscode.DebugAdapterInlineImplementation(adapter);
  }

  dispose(): void {
    clearTimeout(this.expiry);
    this.spare?.dispose();
    this.spare = undefined;
  }

  private startSpare(command: CommandLine): void {
    this.dispose();
    this.spare = new AdapterProcess(command);
    this.expiry = setTimeout(() => {
      this.dispose();
    }, SPARE_LIFETIME_MS);
  }
}
