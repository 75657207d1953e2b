import { accessSync, constants, existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import PQueue from "p-queue";
import { makePrivateFolder, replaceFile } from "../../os/files.ts";
import { withTrustedLibraries } from "../../os/programs.ts";

/** The sandbox library has one proxy and one configuration for the process; whatever touches them takes a turn. */
export const libraryTurns: PQueue = new PQueue({ concurrency: 1 });

/** What the library runs by name, outside the sandbox, whatever paths we give it. */
const STAND_INS = { which: 'command -v "$@"', true: "" };

/**
 * Takes a turn in which the library finds our stand-ins first, since a child may write to a folder on the PATH.
 * The rest of the PATH stays, for whatever else pi starts meanwhile.
 */
export function withLibrary<Result>(stateDir: string, work: () => Promise<Result>): Promise<Result> {
  return libraryTurns.add(async () => {
    const folder = join(stateDir, "bin");
    for (const [name, script] of Object.entries(STAND_INS)) {
      const path = join(folder, name);
      if (!existsSync(path)) {
        makePrivateFolder(folder);
        replaceFile(path, `#!/bin/sh\n${script}\n`, 0o700);
      }
      // The search would pass over one that cannot be run.
      accessSync(path, constants.X_OK);
    }
    const { LD_LIBRARY_PATH: libraries } = process.env;
    if (libraries) process.env.LD_LIBRARY_PATH = withTrustedLibraries(process.env).LD_LIBRARY_PATH;
    process.env.PATH = folder + delimiter + (process.env.PATH ?? "/usr/bin:/bin");
    try {
      return await work();
    } finally {
      process.env.PATH = process.env.PATH.replace(folder + delimiter, "");
      if (libraries) process.env.LD_LIBRARY_PATH = libraries;
    }
  });
}
