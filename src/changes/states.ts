import type { Stats } from "node:fs";
import { setImmediate as breathe } from "node:timers/promises";
import { isAbsence, isSettled } from "../os/paths.ts";
import { recall } from "../os/recall.ts";
import { type FileState, type Objects, stateOf } from "./objects.ts";

const FILES_PER_BREATH = 500;
const MAX_REMEMBERED_TREES = 4;

type Known = Pick<Stats, "ino" | "size" | "mtimeMs" | "ctimeMs"> & { state: FileState };

/** By root and path. All the runs of a process share it, so a file is hashed once. */
const trees = new Map<string, Map<string, Known>>();

/** The state of each entry under `root`. Contents go into `objects` where `needsCopy` says so. */
export async function statesOf(
  root: string,
  entries: ReadonlyMap<string, Stats>,
  objects: Objects,
  needsCopy: (path: string, id: string, stats: Stats) => boolean,
): Promise<Map<string, FileState>> {
  const tree = recall(trees, root, MAX_REMEMBERED_TREES, () => new Map<string, Known>());
  const states = new Map<string, FileState>();
  for (const [path, stats] of entries) {
    if (states.size % FILES_PER_BREATH === FILES_PER_BREATH - 1) await breathe();
    const known = tree.get(path);
    if (
      known &&
      isUnchanged(known, stats) &&
      (!needsCopy(path, known.state.id, stats) || objects.has(known.state.id))
    ) {
      states.set(path, known.state);
      continue;
    }
    const state = unlessGone(() =>
      stateOf(`${root}/${path}`, (id, content) => needsCopy(path, id, stats) && objects.keep(id, content), stats),
    );
    if (!state) continue;
    states.set(path, state);
    const { ino, size, mtimeMs, ctimeMs } = stats;
    if (isSettled(stats)) tree.set(path, { ino, size, mtimeMs, ctimeMs, state });
  }
  return states;
}

/** A change of mode moves the ctime too. */
function isUnchanged(known: Known, { ino, size, mtimeMs, ctimeMs }: Stats): boolean {
  return known.ctimeMs === ctimeMs && known.ino === ino && known.size === size && known.mtimeMs === mtimeMs;
}

function unlessGone(look: () => FileState | null): FileState | null {
  try {
    return look();
  } catch (error) {
    if (isAbsence(error)) return null;
    throw error;
  }
}
