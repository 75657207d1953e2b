import { execFile } from "node:child_process";
import { isAbsolute, join } from "node:path";
import { promisify } from "node:util";
import { withTrustedLibraries } from "../os/programs.ts";
import type { PathGate } from "./path-gate.ts";

const MAX_OUTPUT_BYTES = 64 * 1024 * 1024;

/**
 * The paths under `folder` that match a glob, less the hidden places. pi's own search gives fd a flag, outside a git
 * repo, that the fd of Debian 12 and Ubuntu 22.04 refuses.
 */
export async function findPaths(
  fd: string,
  gate: PathGate,
  folder: string,
  glob: string,
  limit: number,
  signal?: AbortSignal,
): Promise<string[]> {
  const pattern = glob.replace(/^(\.\/)+/, "");
  const anchored = isAbsolute(pattern) ? pattern : join(folder.replace(/[\\*?[\]{}]/g, "\\$&"), pattern);
  const flags = [
    ...["--glob", "--hidden", "--print0", "--exclude=.git", `--max-results=${limit}`],
    pattern === pattern.toLowerCase() ? "--ignore-case" : "--case-sensitive",
    ...(pattern.includes("/") ? ["--full-path", "--", anchored] : ["--", pattern]),
  ];
  const { stdout } = await promisify(execFile)(fd, [...flags, folder], {
    env: withTrustedLibraries(process.env),
    signal,
    maxBuffer: MAX_OUTPUT_BYTES,
  });
  return stdout
    .split("\0")
    .filter((path) => path && !gate.secrets.inHiddenPlace(path))
    .sort();
}
