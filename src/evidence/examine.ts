import { basename, join } from "node:path";
import type { Workbench } from "../child/workbench.ts";
import type { Job } from "../dispatch/life.ts";
import { dropSpareObjects } from "../runs/work.ts";
import { literals, some } from "../text/figures.ts";
import { literal, messageOf } from "../text/plain.ts";
import { missingCitations } from "./citations.ts";
import { wordsOf } from "./evidence.ts";
import { describeExit } from "./facts.ts";

const TEST_FILE =
  /(^|\/)(tests?|specs?|__tests__|__snapshots__|testdata|e2e)\/|(^|[/._-])(tests?|specs?|conftest)[._-][^/]*$|[a-z](Tests?|Spec)\.\w+$/;
/** What a command line runs, as against what it passes to a program. */
const SCRIPT = /(?<=^|[;&|(] ?|\b(?:ba)?sh )["']?([^\s;&|"'()]+)/g;
/** Files that say what a test command does, by the word that starts the command. */
const RUNNER_FILES: [RegExp, RegExp][] = [
  [/\b(npm|npx|pnpm|yarn|bun|vitest|jest)\b/, /^(package\.json|(vite|vitest|jest)\.config\.\w+)$/],
  [/\b(make|cmake|ctest)\b/, /^(Makefile|CMakeLists\.txt)$/],
  [/\b(pytest|tox)\b/, /^(pytest\.ini|pyproject\.toml|tox\.ini|setup\.cfg)$/],
  [/\btsc\b/, /^tsconfig.*\.json$/],
];

const names = (paths: string[]): string => literals(paths, 10);

/** Looks at what a child left behind, however it ended, and writes down each reason for doubt. */
export async function examine(job: Job, bench: Workbench): Promise<void> {
  const { run, call } = job;
  const { store } = call.engine;
  try {
    if (bench.inView) await dropSpareObjects(run.record.id, store);
    if (job.options.resume) carryOn(job, job.options.resume.id);
    const doubts = [...aboutFiles(job, bench), ...(run.record.verify ? [] : aboutCommands(job, bench))];
    for (const doubt of doubts) run.warn(doubt);
    const missing = await missingCitations(wordsOf(run.record), bench, run.record);
    if (missing.length > 0) run.warn(`it cites places that do not exist: ${names(missing)}`);
  } catch (error) {
    run.warn(`this evidence is incomplete: ${messageOf(error)}`);
  }
}

/** A resumed run answers for the work that it continues, too. */
function carryOn({ run, call }: Job, id: string): void {
  const { store } = call.engine;
  const [resumed] = store.readable([id]);
  if (!resumed) return;
  const standing = [...store.readable(resumed.carriesOn ?? []), resumed].filter(({ landing }) => landing === "landed");
  run.record.carriesOn = standing.map((record) => record.id);
  for (const { id: earlier, files, warnings } of standing) {
    run.note(`run ${earlier}, which it continues, had changed: ${names(files.map(({ path }) => path))}`);
    for (const warning of warnings)
      if (/^it (changed|deleted|replaced) /.test(warning)) run.warn(`in run ${earlier}, ${warning}`);
  }
}

function* aboutFiles({ run, plan }: Job, { gate }: Workbench): Generator<string> {
  const { files } = run.record;
  const existing = files
    .filter(({ kind }) => kind !== "added")
    .map(({ path, from, kind }) => ({ path: from ?? path, kind }));
  const tests = Object.groupBy(
    existing.filter(({ path }) => TEST_FILE.test(path)),
    ({ kind }) => (kind === "deleted" ? "deleted" : "changed"),
  );
  for (const [how, changes] of Object.entries(tests))
    yield `it ${how} test files: ${names(changes.map(({ path }) => path))}`;

  const command = plan.task.verify ?? "";
  const scripts = new Set([...command.matchAll(SCRIPT)].map(([, path = ""]) => join(gate.cwd, path)));
  const definesCheck = (path: string): boolean =>
    scripts.has(join(gate.root, path)) ||
    RUNNER_FILES.some(([runner, file]) => runner.test(command) && file.test(basename(path)));
  const check = files.map(({ path }) => path).filter(definesCheck);
  if (check.length > 0) yield `it changed what verify runs: ${names(check)}`;

  if (!plan.policy.shell.sandbox && run.record.commands.length > 0)
    run.note("bash ran with the sandbox off; what it changed outside its copy of the repo is not seen");
}

function* aboutCommands({ run, plan }: Job, bench: Workbench): Generator<string> {
  const { commands } = run.record;
  if (commands.length === 0) {
    if (plan.tools.includes("bash") || !plan.scope.isEmpty) yield "it ran no command";
    return;
  }
  const lastExits = new Map(commands.map(({ command, exit }) => [command.trim(), exit]));
  const failed = [...lastExits]
    .filter(([, exit]) => exit !== 0)
    .map(([command, exit]) => `${literal(command, 80)} (${describeExit(exit)})`);
  if (failed.length > 0) yield `its last run of a command failed: ${some(failed.reverse(), 3)}`;
  if (bench.editedSinceCommand.size > 0)
    yield `files changed after its last command: ${names([...bench.editedSinceCommand])}`;
}
