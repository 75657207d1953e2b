import { hash, randomUUID } from "node:crypto";
import { existsSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { applyEdits, type Edit, removeDrafts } from "../changes/apply.ts";
import { type Change, Journal } from "../changes/journal.ts";
import type { Merge } from "../changes/merge.ts";
import { Objects } from "../changes/objects.ts";
import { FORMAT, readState } from "../config/state-file.ts";
import { namesIn, replaceFile, saveJson, textIfPresent } from "../os/files.ts";
import { gitFoldersOf, headIn } from "../os/git-folders.ts";
import { Mutex } from "../os/mutex.ts";
import { intentsFolder } from "./pending.ts";
import type { RunRecord } from "./record.ts";
import type { Store } from "./store.ts";

/** Written down before the first file changes, so that whoever comes next can roll it back or finish it. */
interface Intent {
  format: number;
  repo: string;
  edits: (Change & { runDir: string })[];
  /** What becomes of each run. `journalBytes` is the length of its landing journal without this landing. */
  runs: { id: string; update: Partial<RunRecord>; journalBytes?: number }[];
}

/** The only way in which a repo's source is changed: one landing or undo at a time, each whole or not at all. */
export class Landings {
  /** Held from a run's last check until it has landed, so that no other checked run gets in between. */
  readonly queue: Mutex;
  readonly #writing: Mutex;
  readonly #store: Store;
  readonly #repo: string;
  readonly #files: Record<"started" | "applied" | "version", string>;

  constructor(store: Store, repo: string) {
    const key = hash("sha1", repo).slice(0, 16);
    const [locks, intents] = [join(store.stateDir, "locks", key), intentsFolder(store.stateDir)];
    this.#store = store;
    this.#repo = repo;
    this.queue = new Mutex(join(locks, "queue"));
    this.#writing = new Mutex(join(locks, "writing"));
    this.#files = {
      started: join(intents, `${key}.started`),
      applied: join(intents, `${key}.applied`),
      version: join(locks, "version"),
    };
  }

  /** Deals with each landing or undo, in any repo, that was cut short. */
  static async recoverAll(store: Store): Promise<void> {
    const folder = intentsFolder(store.stateDir);
    for (const name of namesIn(folder).filter((each) => /\.(started|applied)$/.test(each))) {
      const intent = readState<Intent>(join(folder, name));
      if (intent) await new Landings(store, intent.repo).recover();
    }
  }

  /** Waits for a landing that is under way, or deals with one that was cut short. */
  async recover(): Promise<void> {
    if (existsSync(this.#files.started) || existsSync(this.#files.applied)) (await this.lock())[Symbol.dispose]();
  }

  /** Differs after any landing or undo, and after a checkout. */
  version(): string {
    const git = gitFoldersOf(this.#repo);
    return JSON.stringify([textIfPresent(this.#files.version), git && headIn(git)]);
  }

  /** `land` and `amend` need it held. */
  async lock(signal?: AbortSignal): Promise<Disposable> {
    const lock = await this.#writing.lock(signal);
    try {
      const [started, applied] = [this.#files.started, this.#files.applied].map(readState<Intent>);
      if (started) await this.#rollBack(started);
      if (applied) this.#finish(applied);
      return lock;
    } catch (error) {
      lock[Symbol.dispose]();
      throw error;
    }
  }

  /** Throws `ChangedMeanwhile`, with nothing changed, if a file is no longer as the merge found it. */
  land({ shares, edits }: Merge, { adds = false } = {}): Promise<void> {
    const runs = shares.map(({ run, objects, changes }) => {
      const journal = new Journal(objects.runDir, "landing");
      // An earlier landing that was undone is no part of this one.
      const journalBytes = adds ? journal.bytes : 0;
      return { id: run, update: { landing: "landed" as const, undone: false }, journalBytes, journal, changes };
    });
    return this.#apply(
      edits,
      runs.map(({ id, update, journalBytes }) => ({ id, update, journalBytes })),
      () => {
        for (const { journal, journalBytes, changes } of runs) journal.addAt(journalBytes, changes);
      },
    );
  }

  /** Makes these edits, which may be none, and with them `update`s the run's record. */
  amend(id: string, edits: Edit[], update: Partial<RunRecord>): Promise<void> {
    return this.#apply(edits, [{ id, update }]);
  }

  async #apply(edits: Edit[], runs: Intent["runs"], record?: () => void): Promise<void> {
    const listed = edits.map(({ path, before, after, objects }) => ({ path, before, after, runDir: objects.runDir }));
    const intent: Intent = { format: FORMAT, repo: this.#repo, edits: listed, runs };
    saveJson(this.#files.started, intent);
    try {
      record?.();
      await applyEdits(this.#repo, edits);
      replaceFile(this.#files.version, randomUUID());
      renameSync(this.#files.started, this.#files.applied);
    } catch (error) {
      await this.#rollBack(intent);
      throw error;
    }
    try {
      this.#finish(intent);
    } catch {
      // The files are in place, and whoever comes next updates the records.
    }
  }

  /** A file that the user has saved since stays as it is. */
  async #rollBack({ edits, runs }: Intent): Promise<void> {
    if (existsSync(this.#repo)) {
      await removeDrafts(this.#repo, edits);
      const reversed = edits.map(({ path, before, after, runDir }) => {
        return { path, before: after, after: before, objects: new Objects(runDir) };
      });
      await applyEdits(this.#repo, reversed, "skip");
    }
    for (const { id, journalBytes } of runs)
      if (journalBytes !== undefined && this.#store.has(id))
        new Journal(this.#store.dirOf(id), "landing").addAt(journalBytes, []);
    // A check may have seen it half done.
    replaceFile(this.#files.version, randomUUID());
    rmSync(this.#files.started, { force: true });
  }

  #finish({ runs }: Intent): void {
    for (const { id, update } of runs)
      for (const record of this.#store.readable([id])) this.#store.save({ ...record, ...update });
    rmSync(this.#files.applied, { force: true });
  }
}
