import { accessSync, constants, readFileSync, statSync } from "node:fs";
import type { Places } from "../config/places.ts";
import type { PathGate } from "../gates/path-gate.ts";
import { isWithin } from "../os/paths.ts";

/** pi takes the first of these that a folder has. */
const NAMES = ["AGENTS.override.md", "AGENTS.md", "AGENTS.MD", "CLAUDE.md", "CLAUDE.MD"];

/** The repo's AGENTS.md files, outermost first; not the user's own, and none that leads where the child may not read. */
export async function repoInstructions(
  gate: PathGate,
  { agentDir }: Places,
): Promise<{ path: string; content: string }[]> {
  // They come from the repo itself, so the first request need not wait for a view.
  const inRepo = gate.withoutView();
  const found = [];
  for (const folder of gate.tops.toReversed()) {
    const path = NAMES.map((name) => `${folder}/${name}`).find(isReadableFile);
    if (!path || isWithin(path, agentDir) || !(await inRepo.mayRead(path))) continue;
    found.push({ path: gate.show(path), content: new TextDecoder().decode(readFileSync(path)) });
  }
  return found;
}

function isReadableFile(path: string): boolean {
  try {
    if (!statSync(path, { throwIfNoEntry: false })?.isFile()) return false;
    accessSync(path, constants.R_OK);
    return true;
  } catch {
    return false;
  }
}
