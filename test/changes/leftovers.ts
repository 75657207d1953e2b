import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { namesIn } from "../../src/os/files.ts";
import { Pool } from "../../src/views/copy/pool.ts";

export const stateDirOf = (box) => join(box.agentDir, "delegate");

/** All that ended runs should not have left behind in a project. */
export function leftovers(box) {
  const stateDir = stateDirOf(box);
  const textOf = (path) => {
    try {
      return readFileSync(path, "utf8");
    } catch {
      return "";
    }
  };
  const pids = namesIn("/proc").filter((name) => /^\d+$/.test(name));
  return [
    ...box.processes().map((line) => `process ${line}`),
    ...pids.filter((pid) => textOf(`/proc/${pid}/mountinfo`).includes(box.root)).map((pid) => `mount in ${pid}`),
    ...namesIn(join(stateDir, "views")).map((name) => `view ${name}`),
    ...namesIn(join(stateDir, "landings")).map((name) => `landing ${name}`),
    ...new Pool(stateDir).owners().map(([slot]) => `copy ${slot}`),
    ...namesIn(box.tmp).filter((name) => name.startsWith("pi-delegate-")),
    ...readdirSync(box.repo, { recursive: true }).filter((path) => path.includes(".pi-delegate-")),
  ];
}
