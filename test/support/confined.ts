import { mkdirSync, mkdtempSync } from "node:fs";
import { join, relative } from "node:path";
import { applyEdits, NEW_FILE_MODE } from "../../src/changes/apply.ts";
import { Journal } from "../../src/changes/journal.ts";
import { summarise } from "../../src/changes/summary.ts";
import { Watcher } from "../../src/changes/watcher.ts";
import { BUILT_IN_POLICY } from "../../src/config/sections.ts";
import { PathGate } from "../../src/gates/path-gate.ts";
import { parseScope, Scope } from "../../src/gates/scope.ts";
import { Shell } from "../../src/gates/shell/shell.ts";

/** A child's gate, journal and shell, put together as the dispatcher does. Runs outside vitest too. */
export function confined(places, temp, paths, { shell = {}, fs = {}, readPaths = [], root = places.repo } = {}) {
  mkdirSync(join(places.stateDir, "runs"), { recursive: true });
  const runDir = mkdtempSync(join(places.stateDir, "runs", "run-"));
  const scratch = mkdtempSync(join(temp, "scratch-"));
  const policy = { ...BUILT_IN_POLICY.shell, ...shell };
  const scope = parseScope(paths, places.cwd, places.repo);
  const gate = new PathGate({ places, root, scope, readPaths, fs: { ...BUILT_IN_POLICY.fs, ...fs } });
  const journal = new Journal(runDir);
  const watcher = new Watcher(root, policy.sandbox ? scope : Scope.EVERYTHING, journal);
  const bash = new Shell({ places, gate, policy, watcher, scratch });
  return {
    gate,
    journal,
    runDir,
    scratch,
    run: (command, options = {}) => bash.run(command, options),
    /** As the `write` tool does. */
    async write(name, content) {
      const path = relative(root, await gate.forWriting(join(gate.cwd, name)));
      const state = { id: journal.objects.add(Buffer.from(content)), mode: NEW_FILE_MODE };
      applyEdits(root, [{ path, state }], journal);
    },
    changes: () =>
      summarise(journal.netFiles()).map(({ kind, from, path }) => `${kind} ${from ? `${from} -> ` : ""}${path}`),
  };
}
