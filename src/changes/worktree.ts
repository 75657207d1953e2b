import {
  appendFileSync,
  chmodSync,
  constants,
  copyFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readlinkSync,
  symlinkSync,
} from "node:fs";
import { copyFile } from "node:fs/promises";
import { basename, join, resolve } from "node:path";
import { Scope } from "../gates/scope.ts";
import { isBuildName, NODE_MODULES_CACHES } from "../gates/shell/build-folders.ts";
import { git, isRepoRoot } from "../os/git.ts";
import { isAbsence } from "../os/paths.ts";
import { GitView } from "./git-view.ts";
import { MAX_TRACKED_BYTES } from "./objects.ts";
import { isReadableByUs, survey } from "./survey.ts";

const COPIES_AT_ONCE = 8;

/**
 * Makes `tree` a private copy of `repo` as it stands, uncommitted work included. It shares the repo's git objects and
 * links to its ignored folders, such as installed packages. The repo itself is only read: no branch, no registration.
 */
export async function createWorktree(
  repo: string,
  tree: string,
  isSecret: (path: string) => boolean,
  signal: AbortSignal,
): Promise<void> {
  const view = new GitView(repo, [""]);
  const linked: string[] = [];
  const { entries } = await survey(repo, Scope.EVERYTHING, async (level) => {
    const ignored = await view.ignored(
      level.flatMap(([path, stats]) => (stats.isDirectory() && basename(path) !== ".git" ? path : [])),
    );
    return (path, stats) => {
      const name = basename(path);
      if (name === ".git" || isSecret(join(repo, path)) || (ignored.has(path) && isBuildName(name))) return "dispose";
      if (stats.isSymbolicLink()) return "watch";
      const isPackages = name === "node_modules" && view.ownerOf(path) === undefined;
      const copyable = stats.isDirectory()
        ? !ignored.has(path) && !isPackages
        : stats.isFile() && stats.size <= MAX_TRACKED_BYTES && isReadableByUs(join(repo, path), stats);
      if (!copyable) linked.push(path);
      return copyable ? "watch" : "dispose";
    };
  });

  mkdirSync(tree);
  const files: string[] = [];
  for (const [path, stats] of entries) {
    if (!stats.isDirectory()) files.push(path);
    else {
      mkdirSync(join(tree, path));
      chmodSync(join(tree, path), (stats.mode & 0o7777) | 0o700);
    }
  }
  const copyTheRest = async (): Promise<void> => {
    for (let path = files.pop(); path !== undefined && !signal.aborted; path = files.pop()) {
      const [from, to] = [join(repo, path), join(tree, path)];
      try {
        if (entries.get(path)?.isSymbolicLink()) symlinkSync(readlinkSync(from), to);
        else await copyFile(from, to, constants.COPYFILE_FICLONE);
      } catch (error) {
        if (isAbsence(error)) continue;
        files.length = 0;
        throw error;
      }
    }
  };
  await Promise.all(Array.from({ length: COPIES_AT_ONCE }, copyTheRest));
  signal.throwIfAborted();
  for (const path of linked) {
    if (basename(path) === "node_modules") linkPackages(join(repo, path), join(tree, path));
    else symlinkSync(join(repo, path), join(tree, path));
  }
  if (isRepoRoot(repo)) await shareHistory(repo, tree, linked);
}

/** Links each package, so that caches can be written beside them and workspace links lead into the copy. */
function linkPackages(from: string, to: string): void {
  mkdirSync(to);
  for (const entry of readdirSync(from, { withFileTypes: true })) {
    const [source, link] = [join(from, entry.name), join(to, entry.name)];
    if (entry.isSymbolicLink()) symlinkSync(readlinkSync(source), link);
    else if (entry.isDirectory() && /^(@|\.bin$)/.test(entry.name)) linkPackages(source, link);
    else if (!NODE_MODULES_CACHES.includes(entry.name)) symlinkSync(source, link);
  }
}

async function shareHistory(repo: string, tree: string, linked: string[]): Promise<void> {
  const gitDir = join(tree, ".git");
  await git(tree, ["clone", "--quiet", "--bare", "--shared", "--template=", repo, gitDir]);
  await git(tree, ["config", "core.bare", "false"]);
  const locate = async (...args: string[]): Promise<string> =>
    (await git(repo, ["rev-parse", ...args])).out.toString().trim();
  const [index, exclude, sharedIndex] = await Promise.all([
    locate("--git-path", "index"),
    locate("--git-path", "info/exclude"),
    locate("--shared-index-path"),
  ]);
  const copy = (from: string, name: string): void => {
    if (from && existsSync(resolve(repo, from))) copyFileSync(resolve(repo, from), join(gitDir, name));
  };
  mkdirSync(join(gitDir, "info"), { recursive: true });
  copy(index, "index");
  copy(exclude, "info/exclude");
  copy(sharedIndex, basename(sharedIndex));
  // A rule such as `.venv/` matches a folder but not our link to it.
  appendFileSync(join(gitDir, "info/exclude"), linked.map((path) => `\n/${path.replace(/[*?[\\]/g, "\\$&")}`).join(""));
}
