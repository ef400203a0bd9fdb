// Builds the server's wheel into out/, for the extension to carry.

import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, rmSync } from "node:fs";

for (const name of readdirSync("out").filter((name) => name.endsWith(".whl"))) {
  rmSync(`out/${name}`);
}
const python = existsSync("../.venv/bin/python") ? "../.venv/bin/python" : "python3";
execFileSync(python, ["-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", "out", ".."], { stdio: "inherit" });
