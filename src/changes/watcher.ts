import { chmodSync, existsSync, rmSync, type Stats, statSync, utimesSync } from "node:fs";
import { basename, join, relative } from "node:path";
import { FORMAT, readState } from "../config/state-file.ts";
import { Scope, type ScopeEntry } from "../gates/scope.ts";
import { isBuildName } from "../gates/shell/build-folders.ts";
import { sweepMountPoints } from "../gates/shell/mount-points.ts";
import { jsonLines, replaceFile } from "../os/files.ts";
import { isRepoRoot, readBlobs } from "../os/git.ts";
import { entryAt, isWithin } from "../os/paths.ts";
import { GitView } from "./git-view.ts";
import type { Change, Journal } from "./journal.ts";
import { type FileState, isFolder, sameState, stateOf } from "./objects.ts";
import { statesOf } from "./states.ts";
import { isReadableByUs, type Judge, judgeByRules, type Rules, type Survey, survey } from "./survey.ts";

const HEARTBEAT_MS = 500;

/** Stored while a command runs, so that its changes can be worked out even if we die. */
interface Baseline {
  format: number;
  root: string;
  scope: ScopeEntry[];
  unwatched: string[];
  states: [path: string, state: FileState][];
  /** How long the journal was. */
  journalled: number;
}

/** Records what each command changes in a scope, by looking before and after it. */
export class Watcher {
  readonly #root: string;
  readonly #scope: Scope;
  readonly #journal: Journal;
  readonly #git: GitView;
  #baseline: Baseline | undefined;
  #heartbeat: NodeJS.Timeout | undefined;

  constructor(root: string, scope: Scope, journal: Journal) {
    this.#root = root;
    this.#scope = scope;
    this.#journal = journal;
    this.#git = new GitView(
      root,
      scope.entries.map(({ base }) => base),
    );
  }

  /** Optional: asks git now for what `begin` will need, so that other work can go on meanwhile. */
  async prepare(): Promise<void> {
    if (!this.#scope.isEmpty) await this.#git.indexedIds();
  }

  /** Whatever changed since the last command is someone else's, and becomes the starting point. */
  async begin(rules: Rules): Promise<Survey> {
    const madeByRun = this.#journal
      .net()
      .flatMap(({ path, before, after }) => (!before && isFolder(after) ? path : []));
    const judge = judgeByRules(this.#root, this.#scope, this.#git, rules, madeByRun);
    const found = await survey(this.#root, this.#scope, judge);
    if (this.#scope.isEmpty) return found;
    const indexed = await this.#git.indexedIds();
    // `git add -N` gives a file the id of the empty blob without storing one.
    const states = await statesOf(
      this.#root,
      found.entries,
      this.#journal.objects,
      (path, id, { size }) => id !== indexed.get(path) || size === 0,
    );
    this.#baseline = {
      format: FORMAT,
      root: this.#root,
      scope: this.#scope.entries,
      unwatched: [...found.frozen, ...found.disposable],
      states: [...states],
      journalled: this.#journal.entries.length,
    };
    const file = baselineFile(this.#journal);
    replaceFile(file, JSON.stringify(this.#baseline));
    this.#heartbeat = setInterval(() => touch(file), HEARTBEAT_MS).unref();
    return found;
  }

  noteMountPoints(paths: string[]): void {
    if (paths.length === 0) return;
    replaceFile(mountPointsFile(this.#journal), paths.map((path) => JSON.stringify(path)).join("\n"));
  }

  async end(): Promise<void> {
    const baseline = this.#baseline;
    this.#baseline = undefined;
    clearInterval(this.#heartbeat);
    if (baseline) await this.#settle(baseline, Infinity);
    rmSync(mountPointsFile(this.#journal), { force: true });
  }

  /** Finishes the record of a command that was running when its process died. */
  static async recover(journal: Journal): Promise<void> {
    // A run's folder is <state>/runs/<id>.
    await sweepMountPoints(join(journal.runDir, "../.."));
    const baseline = readState<Baseline>(baselineFile(journal));
    if (baseline && existsSync(baseline.root)) {
      const diedBy = statSync(baselineFile(journal)).mtimeMs + 2 * HEARTBEAT_MS;
      await new Watcher(baseline.root, new Scope(baseline.scope), journal).#settle(baseline, diedBy);
    }
    rmSync(mountPointsFile(journal), { force: true });
  }

  /** Changes made after `until` are not the command's. */
  async #settle(baseline: Baseline, until: number): Promise<void> {
    const before = new Map(baseline.states);
    // What a file tool did meanwhile is already on record.
    for (const { path, after } of this.#journal.entries.slice(baseline.journalled)) {
      if (!after) before.delete(path);
      else if (this.#scope.contains(path)) before.set(path, after);
    }
    const found = await survey(this.#root, this.#scope, this.#judgeAfterwards(before, new Set(baseline.unwatched)));
    const after = await statesOf(
      this.#root,
      found.entries,
      this.#journal.objects,
      (path, id) => id !== before.get(path)?.id,
    );

    const unseen = [...found.frozen, ...found.disposable];
    const isOutOfSight = (path: string): boolean => unseen.some((other) => isWithin(path, other));
    const isLate = (path: string): boolean => {
      const stats = found.entries.get(path);
      // A deletion leaves no time behind, and a folder's time moves with its contents.
      return stats !== undefined && !stats.isDirectory() && stats.ctimeMs > until;
    };
    const changes = differences(before, after).filter(({ path, after }) =>
      after ? !isLate(path) : !isOutOfSight(path) || !isPresent(this.#root, path),
    );
    await this.#fetchFromGit(changes);
    this.#journal.add([...this.#foldersMadeAboveScope(), ...changes]);
    rmSync(baselineFile(this.#journal), { force: true });
  }

  #leadsToScope(path: string): boolean {
    return this.#scope.entries.some(({ base }) => isWithin(base, path));
  }

  /** Watches what was watched before and whatever is new, less new build output. */
  #judgeAfterwards(before: Map<string, FileState>, unwatched: Set<string>): Judge {
    const isNewOutput = (path: string): boolean =>
      !before.has(path) &&
      !this.#leadsToScope(path) &&
      (isBuildName(basename(path)) || basename(path) === "node_modules");
    return async (level) => {
      const outputs = level.flatMap(([path, stats]) => (stats.isDirectory() && isNewOutput(path) ? path : []));
      const ignored = await this.#git.ignored(outputs);
      return (path, stats) => {
        if (unwatched.has(path) || ignored.has(path)) return "dispose";
        const full = `${this.#root}/${path}`;
        reopen(full, stats);
        return stats.isFile() && !isReadableByUs(full, stats) ? "freeze" : "watch";
      };
    };
  }

  /** We made these on the way to a scope that did not exist, and the command's work has kept them there. */
  #foldersMadeAboveScope(): Change[] {
    return jsonLines<string>(mountPointsFile(this.#journal)).flatMap((full) => {
      const path = relative(this.#root, full);
      const after = this.#leadsToScope(path) && !this.#scope.contains(path) ? stateOf(full) : null;
      return after ? { path, before: null, after } : [];
    });
  }

  /** Files that matched git's index were not copied; those that then changed are fetched now. */
  async #fetchFromGit(changes: Change[]): Promise<void> {
    const { objects } = this.#journal;
    const ids = changes.flatMap(({ before, after }) => [before?.id ?? "", after?.id ?? ""]);
    const lacking = [...new Set(ids)].filter((id) => !objects.has(id));
    if (lacking.length === 0 || !isRepoRoot(this.#root)) return;
    // Even if an unconfined command broke the repo, its changes must be reported.
    const blobs = await readBlobs(this.#root, lacking).catch(() => []);
    for (const [id, content] of blobs) objects.keep(id, content);
  }
}

function differences(before: Map<string, FileState>, after: Map<string, FileState>): Change[] {
  const changes: Change[] = [];
  for (const [path, state] of before) {
    const now = after.get(path) ?? null;
    if (!sameState(state, now)) changes.push({ path, before: state, after: now });
  }
  for (const [path, state] of after) if (!before.has(path)) changes.push({ path, before: null, after: state });
  return changes;
}

/** Gives the owner back the access that a command took away, or its changes could be neither seen nor undone. */
function reopen(path: string, stats: Stats): void {
  const needed = stats.isDirectory() ? 0o500 : 0o400;
  if (stats.isSymbolicLink() || (stats.mode & needed) === needed || stats.uid !== process.getuid?.()) return;
  stats.mode |= needed;
  chmodSync(path, stats.mode & 0o7777);
}

function isPresent(root: string, path: string): boolean {
  try {
    return entryAt(join(root, path)) !== undefined;
  } catch {
    return true;
  }
}

const baselineFile = (journal: Journal): string => join(journal.runDir, "command.json");
const mountPointsFile = (journal: Journal): string => join(journal.runDir, "mount-points.jsonl");

function touch(file: string): void {
  try {
    utimesSync(file, new Date(), new Date());
  } catch {
    // Only the precision of a recovery depends on it.
  }
}
