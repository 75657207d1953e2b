import { rmSync } from "node:fs";
import { join } from "node:path";
import { Journal } from "../changes/journal.ts";
import { land } from "../changes/land.ts";
import { undo } from "../changes/undo.ts";
import { Problem } from "../config/problem.ts";
import { protectedName } from "../gates/path-gate.ts";
import { Scope } from "../gates/scope.ts";
import type { RunRecord } from "../runs/record.ts";
import { isLive } from "../runs/status.ts";
import { count, literals } from "../text/figures.ts";
import { literal } from "../text/plain.ts";
import type { Engine } from "./engine.ts";

const MAX_NAMED = 30;

export interface Settlement {
  /** False if something was left undone; `text` says what. */
  ok: boolean;
  text: string;
  /** From the repo's root. */
  files: string[];
  /** In conflict, or left alone. */
  problems: { path: string; reason: string }[];
}

/** Applies a worktree run's in-scope changes to the repo, whole or not at all. */
export function landRun(engine: Engine, id: string): Promise<Settlement> {
  return engine.settling.add(() => landNow(engine, id));
}

async function landNow(engine: Engine, id: string): Promise<Settlement> {
  const record = endedRun(engine, id);
  if (!record.task.worktree) throw new Problem(`Run ${id} worked in place, so there is nothing to land.`);
  if (!record.worktree || !record.grants) throw new Problem(`Run ${id} changed nothing, so there is nothing to land.`);
  const base = engine.store
    .readable(record.basedOn ?? [])
    .find(({ worktree }) => worktree === "unlanded" || worktree === "discarded");
  if (base) throw new Problem(`Run ${id} was made on top of ${base.id}, which has not landed. Land that first.`);
  const source = new Journal(engine.store.dirOf(id));
  const { scope: entries, policy } = record.grants;
  const scope = new Scope(entries);
  const admits = ({ path }: { path: string }): boolean => scope.contains(path) && !protectedName(path, policy.fs);
  const { in: files = [], out = [] } = Object.groupBy(
    source.netFiles().map(({ path }) => path),
    (path) => (admits({ path }) ? "in" : "out"),
  );

  using _claim = await claimNow(engine, record, files);
  if (engine.recordOf(id).worktree === "landed") throw new Problem(`Run ${id} has landed already.`);
  // An earlier landing that was undone is no part of this one.
  rmSync(join(source.runDir, "landing.jsonl"), { force: true });
  const conflicts = await land(record.repo, source, new Journal(source.runDir, "landing"), admits);
  if (conflicts.length > 0) {
    const text = `Nothing of ${id} was landed: it conflicts with the repo in ${literals(conflicts, MAX_NAMED)}. Its patch is kept at ${engine.store.fileOf(id, "patch")}.`;
    return { ok: false, text, files: [], problems: conflicts.map((path) => ({ path, reason: "conflict" })) };
  }
  engine.store.save({ ...record, worktree: "landed", undone: false });
  const lines = [`Landed ${count(files.length, "file")} of ${id}: ${literals(files, MAX_NAMED)}.`];
  if (out.length > 0) lines.push(`Left out, as outside its scope: ${literals(out, MAX_NAMED)}.`);
  if (record.status !== "done") lines.push(`That run had ended as ${record.status}.`);
  return { ok: true, text: lines.join("\n"), files, problems: [] };
}

/** Restores what a run changed in the repo. For a worktree run that has not landed, it gives the work up. */
export function undoRun(engine: Engine, id: string): Promise<Settlement> {
  return engine.settling.add(() => undoNow(engine, id));
}

async function undoNow(engine: Engine, id: string): Promise<Settlement> {
  const record = endedRun(engine, id);
  if (record.undone) return { ok: true, text: `Run ${id} has been undone already.`, files: [], problems: [] };
  if (record.worktree && record.worktree !== "landed") {
    engine.store.save({ ...record, worktree: "discarded" });
    return {
      ok: true,
      text: `Run ${id} had not landed. Its work is discarded, and can be landed until it is pruned.`,
      files: [],
      problems: [],
    };
  }
  const journal = new Journal(engine.store.dirOf(id), record.task.worktree ? "landing" : "changes");
  using _claim = await claimNow(
    engine,
    record,
    journal.netFiles().map(({ path }) => path),
  );
  const { restored, leftAlone, savedIn } = undo(record.repo, journal);
  if (journal.entries.length > 0 && leftAlone.length === 0) {
    engine.store.save({ ...record, undone: true, ...(record.worktree && { worktree: "discarded" }) });
  }
  const lines = [
    restored.length > 0
      ? `Restored ${count(restored.length, "file")}: ${literals(restored, MAX_NAMED)}.`
      : `Nothing of ${id} was restored.`,
    ...leftAlone.slice(0, MAX_NAMED).map(({ path, reason }) => `Left alone: ${literal(path)}: ${reason}.`),
    ...(leftAlone.length > MAX_NAMED ? [`Left alone: ${leftAlone.length - MAX_NAMED} more.`] : []),
    ...engine.store
      .readable(record.carriesOn ?? [])
      .flatMap((earlier) =>
        earlier.undone ? [] : `It continued run ${earlier.id}, whose changes stay until you undo that too.`,
      )
      .reverse(),
    ...(savedIn ? [`What the undo replaced is saved in ${savedIn}.`] : []),
  ];
  return { ok: leftAlone.length === 0, text: lines.join("\n"), files: restored, problems: leftAlone };
}

export function endedRun(engine: Engine, id: string): RunRecord {
  const record = engine.recordOf(id);
  if (isLive(record.status)) throw new Problem(`Run ${id} is still ${record.status}. Wait for it, or stop it first.`);
  return record;
}

/** Waiting here would hold up the user for as long as some other run takes. */
function claimNow(engine: Engine, { id, repo }: RunRecord, paths: string[]): Promise<Disposable> {
  const scope = paths.map((base) => ({ base, kind: "file" as const }));
  return engine.claims.take({ kind: "scope", run: id, repo, scope }, new AbortController().signal, (rival) => {
    throw new Problem(`Run ${rival} may be writing the same files. Wait for it, or stop it first.`);
  });
}
