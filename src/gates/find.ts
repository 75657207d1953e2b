import { isAbsolute, join } from "node:path";
import { text } from "node:stream/consumers";
import { rebased } from "../os/paths.ts";
import { type Searched, search } from "./search.ts";

/**
 * The paths under `folder` that match a glob, less the hidden places. pi's own search gives fd a flag, outside a git
 * repo, that the fd of Debian 12 and Ubuntu 22.04 refuses.
 */
export async function findPaths(
  fd: string,
  { gate, launch }: Searched,
  folder: string,
  glob: string,
  limit: number,
  signal?: AbortSignal,
): Promise<string[]> {
  if (!gate.entryAt(folder)?.isDirectory()) throw new Error(`${gate.show(folder)} is not a folder.`);
  const pattern = glob.replace(/^(\.\/)+/, "");
  let seen = folder;
  const argv = (seenAs: string): string[] => {
    seen = seenAs;
    const base = seen.replace(/[\\*?[\]{}]/g, "\\$&");
    const anchored = isAbsolute(pattern) ? rebased(pattern, folder, base) : join(base, pattern);
    return [
      ...[fd, "--glob", "--hidden", "--print0", "--exclude=.git", `--max-results=${limit}`],
      pattern === pattern.toLowerCase() ? "--ignore-case" : "--case-sensitive",
      ...(pattern.includes("/") ? ["--full-path", "--", anchored] : ["--", pattern]),
      seen,
    ];
  };
  const { result, complaint } = await search(launch(argv, folder), text, signal);
  if (!result && complaint) throw new Error(complaint);
  return result
    .split("\0")
    .map((path) => rebased(path, seen, folder))
    .filter((path) => path && !gate.secrets.inHiddenPlace(path))
    .sort();
}
