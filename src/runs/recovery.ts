import { statSync } from "node:fs";
import { Journal } from "../changes/journal.ts";
import { Watcher } from "../changes/watcher.ts";
import { recordChanges } from "../evidence/changes.ts";
import { THIS_PROCESS } from "../os/owner.ts";
import { messageOf } from "../text/plain.ts";
import { addressOf, isOrphan, NOBODY } from "./pending.ts";
import type { RunRecord } from "./record.ts";
import { endingOf } from "./record.ts";
import { removeScratch } from "./scratch.ts";
import { interrupted, isLive } from "./status.ts";
import type { Store } from "./store.ts";

/** Closes the runs whose process died, and gives a message for each that could not be. */
export async function recover(store: Store): Promise<string[]> {
  const problems: string[] = [];
  for (const orphan of store.pending.all().filter(isOrphan)) {
    const mark = store.pending.handOver(orphan, THIS_PROCESS);
    if (!mark) continue;
    try {
      const record = store.read(mark.id);
      if (record && isLive(record.status)) await close(record, store);
      if (record && mark.addressee !== addressOf(undefined)) store.pending.handOver(mark, NOBODY);
      else store.pending.remove(mark);
    } catch (error) {
      // The mark stays ours, so the next process tries again.
      problems.push(`Run ${mark.id} could not be recovered: ${messageOf(error)}`);
    }
  }
  return problems;
}

async function close(record: RunRecord, store: Store): Promise<void> {
  const lastSigns = (["record", "transcript"] as const).map(
    (file) => statSync(store.fileOf(record.id, file), { throwIfNoEntry: false })?.mtimeMs ?? 0,
  );
  const journal = new Journal(store.dirOf(record.id));
  await Watcher.recover(journal);
  await recordChanges(record, journal, store);
  await removeScratch(record).catch((error) => record.notes.push(`its temp folder remains: ${messageOf(error)}`));
  store.save({
    ...record,
    ...endingOf(record, interrupted("died")),
    endedAt: Math.round(Math.max(record.startedAt ?? 0, ...lastSigns)),
  });
}
