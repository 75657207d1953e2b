import { hash } from "node:crypto";
import { statSync } from "node:fs";
import { join } from "node:path";
import { FORMAT, readState } from "../../config/state-file.ts";
import { saveJson } from "../../os/files.ts";
import { PARSED } from "./parse.ts";

const BUILD = `${import.meta.filename} ${statSync(import.meta.filename, { throwIfNoEntry: false })?.ctimeMs}`;

interface Snapshot {
  format: number;
  /** The code that parsed them; another build may read a card differently. */
  build: string;
  files: [path: string, entry: NonNullable<ReturnType<typeof PARSED.get>>][];
}

/**
 * Runs `read` with what an earlier process parsed from these files, so that a new process needs only one
 * `stat` a card. Each entry is still checked against its file, and losing the snapshot loses only time.
 */
export function withSnapshot<Result>(
  stateDir: string | undefined,
  dirs: string[],
  paths: string[],
  read: () => Result,
): Result {
  if (!stateDir || paths.length === 0) return read();
  const file = (): string => join(stateDir, "cards", `${hash("sha256", dirs.join("\0")).slice(0, 16)}.json`);
  if (!paths.some((path) => PARSED.has(path))) {
    try {
      const saved = readState<Snapshot>(file());
      if (saved?.build === BUILD) for (const [path, entry] of saved.files) PARSED.set(path, entry);
    } catch {}
  }
  const sound = (): Snapshot["files"] =>
    paths.flatMap((path) => {
      const entry = PARSED.get(path);
      return entry && !entry.parsed.problem ? [[path, entry]] : [];
    });
  const before = new Set(sound().map(([, entry]) => entry));
  const result = read();
  const files = sound();
  try {
    if (files.some(([, entry]) => !before.has(entry))) saveJson(file(), { format: FORMAT, build: BUILD, files });
  } catch {}
  return result;
}
