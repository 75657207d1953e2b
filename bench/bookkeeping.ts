// What an in-place writer costs beyond its own work, by size of repo and of scope: node bench/bookkeeping.ts
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { cpus, tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { diffOf } from "../src/changes/diff.ts";
import { Journal } from "../src/changes/journal.ts";
import { undo } from "../src/changes/undo.ts";
import { locate, type Places } from "../src/config/places.ts";
import { confine } from "../src/gates/shell/sandbox.ts";
import { runScript } from "../src/os/process.ts";
import { confined } from "../test/support/confined.ts";

const REPO_SIZES = [5000, 50_000];
const SCOPE_SIZES = [100, 1000];
const FILES_PER_FOLDER = 10;
const ROUNDS = 15;
/** A folder's listing is remembered only once it is this old, as nearly all in a real repo are. */
const SETTLING_MS = 2100;

const root = realpathSync(mkdtempSync(join(tmpdir(), "pd-bench-")));
process.env.HOME = root;

function makeRepo(size: number): Places {
  const repo = join(root, `repo-${size}`);
  const put = (path: string, content: string): void => {
    mkdirSync(dirname(join(repo, path)), { recursive: true });
    writeFileSync(join(repo, path), content);
  };
  const fill = (top: string, files: number): void => {
    for (let file = 0; file < files; file++) {
      const folder = Math.floor(file / FILES_PER_FOLDER);
      put(
        `${top}/${Math.floor(folder / 10)}/${folder}/${file}.ts`,
        `export const name = "${top}/${file}";\n`.repeat(60),
      );
    }
  };
  for (const files of SCOPE_SIZES) fill(`scope-${files}`, files);
  fill("rest", size - SCOPE_SIZES.reduce((sum, files) => sum + files));
  put("package.json", "{}");
  put(".gitignore", "node_modules/\ndist/\ncoverage/\n.env\n");
  put(".env", "KEY=value\n");
  put("node_modules/library/index.js", "");
  const settings = ["-c", "user.name=bench", "-c", "user.email=bench@example.invalid", "-c", "gc.auto=0"];
  for (const args of [
    ["init", "-q"],
    ["add", "."],
    ["commit", "-qm", "init"],
  ]) {
    execFileSync("git", [...settings, ...args], { cwd: repo });
  }
  return locate(repo, join(root, "agent"));
}

async function timed(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/** Takes the measures in turn, round by round, so that a busy moment weighs on all of them alike. */
async function medians(...measures: (() => Promise<number>)[]): Promise<number[]> {
  const times: number[][] = measures.map(() => []);
  for (let round = 0; round < ROUNDS; round++) {
    for (const [index, measure] of measures.entries()) times[index].push(await measure());
  }
  return times.map((rounds) => Math.round(rounds.sort((a, b) => a - b)[ROUNDS >> 1]));
}

/** Gates set up, three edits, one command that changes a file, then the summary and the diff. */
async function wholeRun(places: Places, scope: string): Promise<number> {
  let runDir = "";
  const time = await timed(async () => {
    const writer = confined(places, root, [scope]);
    runDir = writer.runDir;
    for (const name of ["0.ts", "1.ts", "new.ts"]) await writer.write(`${scope}/0/0/${name}`, "edited\n");
    await writer.run(`echo more >> ${scope}/0/0/2.ts`);
    await diffOf(writer.journal);
    if (writer.changes().length !== 4) throw new Error(`the run recorded ${writer.changes()}`);
  });
  undo(places.repo, new Journal(runDir));
  return time;
}

/** The same kind of command in a sandbox with one writable folder and no other rule. */
function bareSandbox(places: Places): Promise<number> {
  const policy = { writable: [root], readOnly: [], hidden: [], hiddenGlobs: [], network: [], unixSockets: false };
  return timed(async () => {
    using wrapped = await confine("echo more >> bare.txt", policy, places);
    const exit = await runScript(wrapped.script, { cwd: root, env: process.env, onOutput() {} });
    if (exit !== 0) throw new Error(`the sandbox ended with ${exit}`);
  });
}

const inventory = (places: Places): Promise<number> => timed(() => confined(places, root, []).gate.inventory());

try {
  const repos = REPO_SIZES.map((size) => ({ size, places: makeRepo(size) }));
  const warmUp = makeRepo(2000);
  await sleep(SETTLING_MS);
  const firstRun = await wholeRun(warmUp, "scope-100");

  const rows = [];
  const firstRuns: string[] = [];
  for (const { size, places } of repos) {
    const first = await wholeRun(places, "scope-100");
    firstRuns.push(`${Math.round(first)} ms on ${size} files`);
    for (const scope of SCOPE_SIZES) {
      const [run, sandbox, secrets] = await medians(
        () => wholeRun(places, `scope-${scope}`),
        () => bareSandbox(places),
        () => inventory(places),
      );
      rows.push({
        repo: size,
        scope,
        "whole run": run,
        sandbox,
        bookkeeping: run - sandbox,
        "of which inventory": secrets,
      });
    }
  }
  console.log(`Milliseconds, median of ${ROUNDS}; ${cpus().length} x ${cpus()[0]?.model}, Node ${process.version}`);
  console.table(rows);
  console.log("Bookkeeping is the whole run less the sandbox.");
  console.log(`A process's first whole run in a repo lists every folder and reads the index: ${firstRuns.join(", ")}.`);
  console.log(`The first run of a process also loads libraries: ${Math.round(firstRun)} ms in all, on 2,000 files.`);
} finally {
  rmSync(root, { recursive: true, force: true });
}
