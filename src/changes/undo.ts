import { mkdirSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { namesIn } from "../os/files.ts";
import { entryUnder, foldersAbove, isDirect } from "../os/paths.ts";
import { yieldIfDue } from "../os/waiting.ts";
import { type Edit, NEW_FOLDER } from "./apply.ts";
import type { NetChange } from "./journal.ts";
import { type FileState, isFile, isFolder, type Objects, sameState, stateOf } from "./objects.ts";

export interface Undo {
  edits: Edit[];
  restored: string[];
  leftAlone: { path: string; reason: string }[];
  /** Holds a copy of each file that the undo replaces or removes. */
  savedIn?: string;
}

/** Works out how to put back what `changes` did under `root`, except where someone else has had a hand in it. */
export async function planUndo(root: string, changes: NetChange[], objects: Objects): Promise<Undo> {
  const undo: Undo = { edits: [], restored: [], leftAlone: [] };
  const undone = new Set<string>();
  const current = async (path: string): Promise<FileState | null> =>
    entryUnder(root, path) ? stateOf(join(root, path), objects) : null;
  // Folders that the run replaced with a file or a link: they come back, and their contents with them.
  const lostFolders = new Set<string>();
  for (const change of changes.filter(({ before, after }) => isFolder(before) && isLeaf(after)))
    if (!obstacle(root, change, await current(change.path), undone)) lostFolders.add(change.path);

  // Deepest first, so that a folder is judged once the fate of its contents is known.
  for (const change of changes.toReversed()) {
    await yieldIfDue();
    const { path, before, after } = change;
    const now = await current(path);
    if (sameState(now, before)) continue;
    const inLostFolder = foldersAbove(path).some((folder) => lostFolders.has(folder));
    const reason = (inLostFolder ? undefined : obstacle(root, change, now, undone)) ?? lacksCopy(change, objects);
    const isWorthNaming = isLeaf(before) || isLeaf(after);
    if (reason) {
      if (isWorthNaming) undo.leftAlone.push({ path, reason });
      continue;
    }
    undone.add(path);
    undo.edits.push({ path, before: now, after: before, objects });
    if (isWorthNaming) undo.restored.push(path);
    if (!isFile(now)) continue;
    undo.savedIn = join(objects.runDir, "overwritten");
    const saved = join(undo.savedIn, path);
    mkdirSync(dirname(saved), { recursive: true });
    rmSync(saved, { force: true, recursive: true });
    await objects.copyTo(now.id, saved);
  }
  const needed = new Set(undo.edits.flatMap(({ path, after }) => (after ? foldersAbove(path) : [])));
  for (const path of needed)
    if (!undone.has(path) && !entryUnder(root, path))
      undo.edits.push({ path, before: null, after: NEW_FOLDER, objects });
  undo.restored.reverse();
  undo.leftAlone.reverse();
  return undo;
}

const isLeaf = (state: FileState | null): boolean => state !== null && !isFolder(state);

function lacksCopy({ before, after }: NetChange, objects: Objects): string | undefined {
  return [before, after].every((state) => objects.has(state?.id ?? "")) ? undefined : "no copy of it was kept";
}

function obstacle(root: string, change: NetChange, now: FileState | null, undone: Set<string>): string | undefined {
  const { path, before, after, shared } = change;
  if (shared) return "someone else also edited it during the run";
  if (!isDirect(root, path)) return "a file or a symbolic link now stands where its folder was";
  if (!sameState(now, after)) return "it was changed after the run";
  const holdsOthers = isFolder(after) && namesIn(join(root, path)).some((name) => !undone.has(`${path}/${name}`));
  return holdsOthers && !isFolder(before) ? "it is now a folder with other files in it" : undefined;
}
