import { spawnSync } from "node:child_process";
import { expect, test } from "vitest";
import { ROOT } from "../support/scratch.ts";

test("the first Ctrl-C stops in good order, also while execa runs a program, and the second ends the process", () => {
  const program = `import { writeSync } from "node:fs";
    import { execa } from "execa";
    import { onInterrupt } from "./src/cli/interrupt.ts";
    const interrupt = () => process.kill(process.pid, "SIGINT");
    onInterrupt(() => setTimeout(() => { writeSync(1, "stopped"); interrupt(); }, 20));
    execa("sleep", ["30"]);
    interrupt();`;
  const { stdout, signal } = spawnSync(process.execPath, ["--input-type=module", "-e", program], { cwd: ROOT });
  expect([String(stdout), signal]).toEqual(["stopped", "SIGINT"]);
});
