import { join } from "node:path";
import type { Change } from "../changes/journal.ts";
import { shareOfEdit } from "../changes/lines.ts";
import { type FileState, isFolder, type Objects, sameState, stateOf } from "../changes/objects.ts";
import { gitFoldersOf } from "../os/git-folders.ts";
import { entryAt, entryUnder, foldersAbove, isAbsence } from "../os/paths.ts";
import type { Opening } from "./tree.ts";

export type Base = Pick<Change, "before" | "unsure">;

interface Question {
  repo: string;
  opening: Opening;
  objects: Objects;
  path: string;
  /** What the view now has there. */
  after: FileState | null;
  isIgnored: boolean;
}

/** The version that the child's change started from. That is the repo's file, unless someone has saved it since. */
export async function baseOf({ repo, opening, objects, path, after, isIgnored }: Question): Promise<Base> {
  const now = entryUnder(repo, path) ? await stateOf(join(repo, path), objects).catch(unlessGone) : null;
  // Taken after the content, so that a save in between shows.
  const entry = entryUnder(repo, path);
  const isOld = (each: string): boolean => (entryUnder(repo, each)?.ctimeMs ?? Infinity) < opening.at;
  const isNew = entry !== undefined && entry.birthtimeMs >= opening.at;
  if (isFolder(now)) {
    if (isFolder(after)) return { before: isOld(path) ? now : after };
    return { before: isNew && !after ? null : now };
  }
  const folders = [...foldersAbove(path), ""];
  // A file keeps its ctime when the user moves its folder here, and must then not count as deleted by the child.
  if (now && isOld(path) && (after || folders.every(isOld))) return { before: now };
  if (!now && !entry && isOld(folders.find((folder) => entryUnder(repo, folder)) ?? "")) return { before: null };

  const atOpening = isIgnored ? undefined : await (await opening.baseline)?.stateAt(path, after ?? now, objects);
  if (atOpening === undefined) {
    if (!now || isOld(path)) return { before: now };
    return isNew && !after ? { before: null } : { before: now, unsure: true };
  }
  // A copy never shows a later save. An overlay may show it, or an older version that the kernel remembers.
  if (!after || !now || (entry?.ctimeMs ?? 0) >= opening.sealedAt) return { before: atOpening };
  if (after.id === now.id) return { before: now };
  const [old, saved, childs] = [atOpening, now, after].map((state) => objects.contentOf(state));
  const share = saved && childs ? shareOfEdit(old ?? Buffer.alloc(0), saved, childs) : "unclear";
  if (share === "all") return { before: now };
  const isFromOpening = share === "none" || sameState(atOpening, now) || after.id === atOpening?.id || !atOpening;
  // After a checkout, the child may have started from a version that is neither of the two.
  return isFromOpening && !hasHeadMoved(repo, opening.at) ? { before: atOpening } : { before: atOpening, unsure: true };
}

function hasHeadMoved(repo: string, since: number): boolean {
  const folder = gitFoldersOf(repo)?.own;
  return ["HEAD", "logs/HEAD"].some((name) => folder && (entryAt(join(folder, name))?.ctimeMs ?? 0) >= since);
}

function unlessGone(error: unknown): null {
  if (isAbsence(error)) return null;
  throw error;
}
