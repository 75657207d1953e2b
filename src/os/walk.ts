import { accessSync, constants, type Dirent, readdirSync } from "node:fs";
import { isAbsence, isRefusal } from "./paths.ts";
import { yieldIfDue } from "./waiting.ts";

export function childPath(folder: string, name: string): string {
  return folder === "" ? name : `${folder}/${name}`;
}

/**
 * Walks a tree one level at a time, following no link. `descend` is given each level's entries, with paths relative
 * to `root`, and returns the folders to enter. Folders that cannot be listed or entered go to `onClosed`.
 */
export async function walk(
  root: string,
  starts: string[],
  descend: (level: [path: string, entry: Dirent][]) => string[] | Promise<string[]>,
  onClosed?: (folder: string) => void,
): Promise<void> {
  for (let folders = starts; folders.length > 0; ) {
    const level: [string, Dirent][] = [];
    for (const folder of folders) {
      // Synchronous listing is several times faster.
      await yieldIfDue();
      try {
        accessSync(`${root}/${folder}`, constants.X_OK);
        for (const entry of readdirSync(`${root}/${folder}`, { withFileTypes: true })) {
          level.push([childPath(folder, entry.name), entry]);
        }
      } catch (error) {
        if (isRefusal(error)) onClosed?.(folder);
        else if (!isAbsence(error)) throw error;
      }
    }
    folders = await descend(level);
  }
}

/** Every path under `folder`, parents first, less the contents of those to be skipped. A folder's ends in `/`. */
export async function pathsUnder(
  root: string,
  folder: string,
  skip: (path: string) => boolean = () => false,
  onClosed?: (folder: string) => void,
): Promise<string[]> {
  const paths: string[] = [];
  const descend = (level: [string, Dirent][]): string[] =>
    level.flatMap(([path, entry]) => {
      paths.push(entry.isDirectory() ? `${path}/` : path);
      return entry.isDirectory() && !skip(path) ? path : [];
    });
  await walk(root, [folder], descend, onClosed);
  return paths;
}

export const withoutSlash = (path: string): string => (path.endsWith("/") ? path.slice(0, -1) : path);

/** For a walk that must miss nothing. */
export function refuseClosed(folder: string): never {
  throw Object.assign(new Error(`the folder ${folder} cannot be read`), { code: "EACCES" });
}
