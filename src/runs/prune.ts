import { readdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setImmediate as breathe } from "node:timers/promises";
import type { Settings } from "../config/settings.ts";
import { entryAt, isAbsence } from "../os/paths.ts";
import { NOBODY } from "./pending.ts";
import { type Store, timeOf } from "./store.ts";

const DAY_MS = 24 * 3600 * 1000;
const RUNS_PER_BREATH = 50;

export interface Pruned {
  removed: string[];
  bytes: number;
  /** Past the limits, but holding work that was never landed. */
  kept: string[];
}

/** Removes the runs beyond the age and size limits, but none that is live, or unlanded, or young and undelivered. */
export async function prune(store: Store, { max_age_days, max_size_mb }: Settings["history"]): Promise<Pruned> {
  const pruned: Pruned = { removed: [], bytes: 0, kept: [] };
  const ids = store.ids();
  const marks = new Map(store.pending.all().map((mark) => [mark.id, mark]));
  let total = 0;
  for (const [index, id] of ids.entries()) {
    if (index % RUNS_PER_BREATH === RUNS_PER_BREATH - 1) await breathe();
    const bytes = sizeOf(store.dirOf(id));
    total += bytes;
    const isOld = Date.now() - timeOf(id) > max_age_days * DAY_MS;
    if (!isOld && total <= max_size_mb * 2 ** 20) continue;
    const mark = marks.get(id);
    if (mark && (mark.owner !== NOBODY || !isOld)) continue;
    if (mayHoldUnlandedWork(store, id)) {
      pruned.kept.push(id);
      continue;
    }
    if (mark) store.pending.remove(mark);
    rmSync(store.dirOf(id), { recursive: true, force: true });
    pruned.removed.push(id);
    pruned.bytes += bytes;
  }
  return pruned;
}

export async function pruneDaily(store: Store, history: Settings["history"]): Promise<void> {
  const stamp = join(store.folder, ".pruned");
  if (Date.now() - (statSync(stamp, { throwIfNoEntry: false })?.mtimeMs ?? 0) < DAY_MS) return;
  writeFileSync(stamp, "");
  await prune(store, history);
}

function mayHoldUnlandedWork(store: Store, id: string): boolean {
  try {
    return store.read(id)?.landing === "unlanded";
  } catch {
    // With the record unreadable, only a patch shows that there was work.
    return entryAt(store.fileOf(id, "patch")) !== undefined;
  }
}

function sizeOf(folder: string): number {
  try {
    return readdirSync(folder, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .reduce((sum, entry) => sum + (entryAt(join(entry.parentPath, entry.name))?.size ?? 0), 0);
  } catch (error) {
    if (isAbsence(error)) return 0;
    throw error;
  }
}
