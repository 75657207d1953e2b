import { mkdirSync, rmdirSync, rmSync, unlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { jsonLines, makePrivateFolder, namesIn } from "../../os/files.ts";
import { isAlive, THIS_PROCESS } from "../../os/owner.ts";
import { entryAt, upwards } from "../../os/paths.ts";
import type { Place } from "./build-folders.ts";

const LOCK = `${THIS_PROCESS}~lock`;
const RETRY_MS = 10;

/** What was made for the running commands of every process, as last seen. Each command lists its own in a file. */
let held = new Set<string>();
let commands = 0;

const listsFolder = (stateDir: string): string => join(stateDir, "mount-points");
const pathsIn = (folder: string, lists: string[]): string[] =>
  lists.flatMap((name) => jsonLines<string>(join(folder, name)));
const hasOwner = (name: string): boolean => isAlive(name.split("~")[0] ?? "");

export function isMountPoint(path: string): boolean {
  return held.has(path);
}

/** Brings `isMountPoint` up to date with other processes. */
export function noticeMountPoints(stateDir: string): void {
  const folder = listsFolder(stateDir);
  held = new Set(pathsIn(folder, namesIn(folder)));
}

/**
 * The sandbox can only open paths that exist. This makes the missing ones. The last command that needs one removes it,
 * if it is still empty: any sooner would lift the rule for it in the sandboxes that still run.
 */
export function holdMountPoints(places: Place[], stateDir: string): Promise<AsyncDisposable & { made: string[] }> {
  const name = `${THIS_PROCESS}~${++commands}`;
  return inTurn(stateDir, () => {
    const steps = new Map<string, Place["kind"]>();
    for (const { path, kind } of places) {
      const needed = [...upwards(path)].filter((step) => held.has(step) || !entryAt(step)).reverse();
      for (const step of needed) if (!steps.has(step)) steps.set(step, step === path ? kind : "folder");
    }
    // Listed first, so that a crash leaves nothing unlisted.
    const list = [...steps.keys()].map((path) => JSON.stringify(path)).join("\n");
    if (list) writeFileSync(join(listsFolder(stateDir), name), list);
    const made = [...steps].flatMap(([path, kind]) => (make({ path, kind }) ? path : []));
    for (const path of made) held.add(path);
    const release = async (): Promise<void> => (list ? inTurn(stateDir, () => {}, name) : noticeMountPoints(stateDir));
    return { made: made.reverse(), [Symbol.asyncDispose]: release };
  });
}

/** Removes what dead processes left, unless a running command needs it. */
export function sweepMountPoints(stateDir: string): Promise<void> {
  return inTurn(stateDir, () => {});
}

/** Drops the lists of the dead and the one that has `ended`, and does `work`, while no other process does either. */
async function inTurn<Result>(stateDir: string, work: () => Result, ended?: string): Promise<Result> {
  const folder = listsFolder(stateDir);
  makePrivateFolder(folder);
  while (true) {
    // Writes ours before reading theirs, so that two processes never both go ahead.
    writeFileSync(join(folder, LOCK), "");
    try {
      const names = namesIn(folder).filter((name) => name !== LOCK);
      const { live = [], over = [] } = Object.groupBy(names, (name) =>
        name !== ended && hasOwner(name) ? "live" : "over",
      );
      if (!live.some((name) => name.endsWith("~lock"))) {
        held = new Set(pathsIn(folder, live));
        const deepestFirst = pathsIn(folder, over).sort((a, b) => b.length - a.length);
        for (const path of deepestFirst) if (!held.has(path)) removeIfEmpty(path);
        for (const name of over) rmSync(join(folder, name), { force: true });
        return work();
      }
    } finally {
      unlinkSync(join(folder, LOCK));
    }
    await sleep(RETRY_MS * Math.random());
  }
}

function make({ path, kind }: Place): boolean {
  try {
    if (kind === "file") writeFileSync(path, "", { flag: "a" });
    else mkdirSync(path, { recursive: true });
    return true;
  } catch {
    // What we cannot make, the command could not have made either.
    return false;
  }
}

function removeIfEmpty(path: string): void {
  try {
    const entry = entryAt(path);
    if (entry?.isDirectory()) rmdirSync(path);
    else if (entry?.isFile() && entry.size === 0) unlinkSync(path);
  } catch {
    // It holds the command's work.
  }
}
