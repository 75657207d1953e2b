import { accessSync, constants, type Stats } from "node:fs";
import { basename, join } from "node:path";
import type { Scope } from "../gates/scope.ts";
import { isBuildName } from "../gates/shell/build-folders.ts";
import { isMountPoint } from "../gates/shell/mount-points.ts";
import { namesIn } from "../os/files.ts";
import { entryAt, isWithin } from "../os/paths.ts";
import { walk } from "../os/walk.ts";
import { isDirect } from "./apply.ts";
import type { GitView } from "./git-view.ts";
import { MAX_TRACKED_BYTES } from "./objects.ts";

const OUR_UID = process.getuid?.();

/** A scope's contents. Paths are relative to the root. */
export interface Survey {
  /** What undo can restore. */
  entries: Map<string, Stats>;
  /** What it could not, and so bash may not write: protected and secret paths, ignored folders, huge files, hard links. */
  frozen: string[];
  /** Ignored build and cache folders, which are writable and not watched. */
  disposable: string[];
}

export type Verdict = "watch" | "freeze" | "dispose";
/** Judges one level of the tree. */
export type Judge = (level: [path: string, stats: Stats][]) => Promise<(path: string, stats: Stats) => Verdict>;

export async function survey(root: string, scope: Scope, judge: Judge): Promise<Survey> {
  const found: Survey = { entries: new Map(), frozen: [], disposable: [] };
  /** Files each path under its verdict, and gives the folders to enter. */
  const sort = async (paths: string[]): Promise<string[]> => {
    const level: [string, Stats][] = [];
    for (const path of paths) {
      const stats = entryAt(`${root}/${path}`);
      if (stats && !isStandIn(`${root}/${path}`, stats)) level.push([path, stats]);
      // A name that is not UTF-8 cannot be spelt here, so neither watched nor frozen on its own.
      else if (!stats && path.includes("\ufffd")) found.frozen.push(path.slice(0, Math.max(0, path.lastIndexOf("/"))));
    }
    const verdictOn = await judge(level);
    const folders: string[] = [];
    for (const [path, stats] of level) {
      const verdict = verdictOn(path, stats);
      if (verdict === "freeze") found.frozen.push(path);
      else if (verdict === "dispose") found.disposable.push(path);
      else {
        if (path !== "") found.entries.set(path, stats);
        if (stats.isDirectory()) folders.push(path);
      }
    }
    return folders;
  };
  const bases = [...new Set(scope.entries.map(({ base }) => base))];
  const isOutermost = (base: string): boolean => !bases.some((other) => other !== base && isWithin(base, other));
  await walk(
    root,
    await sort(bases.filter((base) => isOutermost(base) && isDirect(root, base))),
    (level) => sort(level.flatMap(([path, entry]) => (entry.isDirectory() || scope.contains(path) ? path : []))),
    (folder) => found.frozen.push(folder),
  );
  // Folders on the way to a glob's files are not themselves in the scope.
  if (scope.entries.some(({ glob }) => glob)) {
    for (const path of found.entries.keys()) if (!scope.contains(path)) found.entries.delete(path);
  }
  return found;
}

/** What we made for a running command, and it has not used. */
function isStandIn(path: string, stats: Stats): boolean {
  return isMountPoint(path) && (stats.isDirectory() ? namesIn(path).length === 0 : stats.size === 0);
}

export interface Rules {
  isOffLimits(absolutePath: string): boolean;
  /** Paths that the user opened by name; a folder on the way to one is never frozen whole. */
  keepOpen: string[];
}

/** Decides what to watch before a command. `madeByRun` are folders that stay open even if git ignores them. */
export function judgeByRules(root: string, scope: Scope, git: GitView, rules: Rules, madeByRun: string[] = []): Judge {
  const bases = scope.entries
    .map(({ base }) => base)
    .filter((base) => isDirect(root, base) && !entryAt(join(root, base))?.isSymbolicLink());
  const named = [...bases, ...rules.keepOpen];
  const ours = new Set(madeByRun);
  return async (level) => {
    const offLimits = new Set(level.flatMap(([path]) => (rules.isOffLimits(childOf(root, path)) ? path : [])));
    const folders = level.flatMap(([path, stats]) => (stats.isDirectory() && !offLimits.has(path) ? path : []));
    const ignored = await git.ignored([...folders, ...bases]);
    // A scope that names an ignored folder means all of it.
    const ignoredBases = bases.filter((base) => ignored.has(base));
    return (path, stats) => {
      // The sandbox cannot pin a link, so even a protected one must be watched.
      if (stats.isSymbolicLink()) return "watch";
      if (offLimits.has(path)) return "freeze";
      if (!stats.isDirectory()) return canRestore(childOf(root, path), stats) ? "watch" : "freeze";
      if (rules.keepOpen.includes(path) && ignored.has(path)) return "dispose";
      const isAskedFor =
        named.some((other) => isWithin(other, path)) || ignoredBases.some((base) => isWithin(path, base));
      const isPackagesOutsideGit = basename(path) === "node_modules" && git.ownerOf(path) === undefined;
      if (isAskedFor || ours.has(path) || !(ignored.has(path) || isPackagesOutsideGit)) return "watch";
      return isBuildName(basename(path)) ? "dispose" : "freeze";
    };
  };
}

const childOf = (root: string, path: string): string => (path === "" ? root : `${root}/${path}`);

function canRestore(path: string, stats: Stats): boolean {
  return stats.isFile() && stats.nlink === 1 && stats.size <= MAX_TRACKED_BYTES && isReadableByUs(path, stats);
}

export function isReadableByUs(path: string, stats: Stats): boolean {
  if (stats.uid === OUR_UID && stats.mode & constants.S_IRUSR) return true;
  try {
    accessSync(path, constants.R_OK);
    return true;
  } catch {
    return false;
  }
}
