// Writers, side by side with @tintinweb/pi-subagents, whose own run unconfined or in a git worktree.
// node bench/writers.ts [--repeats 5 --only writers,large,cold,check]
import { execFileSync } from "node:child_process";
import { existsSync, statfsSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { call } from "../test/support/scripted-model.ts";
import { install, machine, makeBox, median, printTable, ROOT } from "./lab.ts";

const { values: flags } = parseArgs({
  options: { repeats: { type: "string", default: "5" }, only: { type: "string", default: "writers,large,cold,check" } },
});
const WRITER = "---\ndescription: Edits.\ntools: read, grep, find, ls, edit, write, bash\n---\nYou edit files.";
const NAMES = Array.from({ length: 8 }, (_, index) => `w${index}`);

const ours = (view) => ({
  path: ROOT,
  setUp(box) {
    box.put("agent/agents/writer.md", WRITER);
    box.put("agent/delegate.yaml", `view: ${view}\n`);
  },
  reply: (names, { scope = "src", worktree, verify } = {}) =>
    call("delegate", {
      tasks: names.map((name) => ({
        agent: "writer",
        task: `[[${name}]] Work.`,
        allowed_paths: [scope],
        worktree,
        verify,
      })),
    }),
});
const CONTESTANTS = {
  peer: {
    path: install("@tintinweb/pi-subagents", "0.19.0"),
    reply: (names, { worktree } = {}) => ({
      calls: names.map((name) => ({
        name: "Agent",
        args: {
          subagent_type: "general-purpose",
          prompt: `[[${name}]] Work.`,
          description: "bench task",
          run_in_background: false,
          isolation: worktree && "worktree",
        },
      })),
    }),
  },
  overlay: ours("overlay"),
  copy: ours("copy"),
};

function boxOf(contestant) {
  const box = makeBox(contestant.path);
  contestant.setUp?.(box);
  return box;
}

/** From the parent's call to its next request. */
async function callMs(box, reply, child, expected = /./) {
  const run = await box.run({ parent: [reply], "*": child });
  const parent = run.of("parent");
  for (const result of parent.at(-1).results.flatMap((text) => text.split(/\n\n(?=\[)/)))
    if (!expected.test(result)) throw new Error(`a run went wrong: ${result.slice(0, 1000)}`);
  return parent.at(-1).at - parent[0].answeredAt;
}

/** Eight writers on `src` each add a file and run a command, with a model that takes a second a turn. */
async function eightWriters(contestant, box, options = {}) {
  const child = ({ who, step }) => ({
    ...[
      call("write", { path: `src/${who}.txt`, content: `${Math.random()}` }),
      call("bash", { command: "ls src" }),
      { text: "ok" },
    ][step],
    delayMs: 1000,
  });
  const ms = await callMs(box, contestant.reply(NAMES, options), child, options.verify && /^\[done\].* verified\n/);
  if (!NAMES.every((name) => existsSync(join(box.repo, `src/${name}.txt`)))) throw new Error("a file was not written");
  return ms;
}

/** One writer with scope `.` makes an edit and runs five commands, with a model that answers at once. */
function largeWriter(contestant, box, worktree) {
  const content = `${Math.random()}`;
  const child = ({ step, results }) => {
    if (step > 1 && results.at(-1) !== content) throw new Error(`a command printed ${results.at(-1)}`);
    if (step === 0) return call("write", { path: "src/new.txt", content });
    return step <= 5 ? call("bash", { command: "cat src/new.txt" }) : "ok";
  };
  return callMs(box, contestant.reply(["w"], { scope: ".", worktree }), child, contestant.setUp && /^\[done\]/);
}

/** Medians of interleaved runs, by key. */
async function medians(measures) {
  const times = Object.fromEntries(Object.keys(measures).map((key) => [key, []]));
  for (let round = 0; round < Number(flags.repeats); round++)
    for (const [key, measure] of Object.entries(measures)) times[key].push(await measure());
  return Object.fromEntries(Object.entries(times).map(([key, values]) => [key, median(values)]));
}

function row(label, ms, peerMs, target) {
  const met = target === undefined || ms / peerMs <= target;
  if (!met) process.exitCode = 1;
  const verdict = target === undefined ? "" : `${target}× ${met ? "met" : "MISSED"}`;
  return [label, peerMs.toFixed(0), ms.toFixed(0), `${(ms / peerMs).toFixed(2)}×`, verdict];
}

const SCENARIOS = {
  async writers() {
    const measures = Object.entries(CONTESTANTS).map(([name, each]) => [name, () => eightWriters(each, boxOf(each))]);
    const { peer, overlay, copy } = await medians(Object.fromEntries(measures));
    return [row("eight writers, `overlay`", overlay, peer, 1.15), row("eight writers, `copy`, cold", copy, peer)];
  },

  async large() {
    const measures = {};
    const first = {};
    for (const [name, contestant] of Object.entries(CONTESTANTS)) {
      const box = boxOf(contestant);
      for (let file = 0; file < 50_000; file++)
        box.put(`repo/lib/${file % 50}/${file % 5000}/f${file}.txt`, `line ${file}\n`);
      box.commit();
      first[name] = await largeWriter(contestant, box, true);
      measures[`${name} held`] = () => largeWriter(contestant, box, true);
      if (name !== "peer") measures[name] = () => largeWriter(contestant, box, false);
    }
    const times = await medians(measures);
    return [
      ...Object.entries({ overlay: 0.1, copy: 0.5 }).flatMap(([view, target]) => [
        row(`50,000 files, \`${view}\``, times[view], times["peer held"], target),
        row(`50,000 files, \`${view}\`, \`worktree: true\``, times[`${view} held`], times["peer held"], target),
      ]),
      row("50,000 files, `copy`, cold", first.copy, first.peer),
    ];
  },

  /** The project is this one's source and dependencies. No peer checks its writers, so there is nothing to compare. */
  async cold() {
    const used = (path) => {
      const { blocks, bfree, bsize } = statfsSync(path);
      return ((blocks - bfree) * bsize) / 2 ** 20;
    };
    const rows = [];
    for (const view of ["overlay", "copy"]) {
      const box = boxOf(CONTESTANTS[view]);
      box.put("repo/.gitignore", "node_modules/\n");
      execFileSync("cp", ["-a", ...["src", "node_modules", "package.json"].map((name) => join(ROOT, name)), box.repo]);
      box.commit();
      execFileSync("sync");
      const before = used(box.root);
      const checked = () => eightWriters(CONTESTANTS[view], box, { verify: "node -e 'import(`zod`)'" });
      const cold = await checked();
      const disk = used(box.root) - before;
      rows.push([`\`${view}\``, cold.toFixed(0), (await checked()).toFixed(0), disk.toFixed(0)]);
    }
    printTable(["eight checked writers", "cold (ms)", "again (ms)", "disk kept (MB)"], rows);
    return [];
  },

  /** What `verified` adds to one plain run of a check, after a child that took longer than the check does. */
  async check() {
    const suite = (name) =>
      `require("node:test")("${name}", (_, done) => { require("../src/a.js"); setTimeout(done, 3000); });`;
    const measures = {};
    for (const view of ["overlay", "copy"]) {
      const box = boxOf(CONTESTANTS[view]);
      box.put("repo/src/a.js", "");
      box.put("repo/test/a.test.js", suite("old"));
      box.commit();
      measures.plain = () => {
        const start = performance.now();
        execFileSync(process.execPath, ["--test"], { cwd: box.repo });
        return performance.now() - start;
      };
      const afterAnswer = (files) => async () => {
        const writes = Object.entries(files).map(([path, content]) => call("write", { path, content }));
        const reply = CONTESTANTS[view].reply(["w"], { scope: ".", verify: "node --test", worktree: true });
        const run = await box.run({ parent: [reply], w: [...writes, { text: "ok", delayMs: 4000 }] });
        const { at, results } = run.of("parent").at(-1);
        if (!/^\[done\].* verified/.test(results[0])) throw new Error(`a run went wrong: ${results[0]}`);
        return at - run.of("w").at(-1).answeredAt;
      };
      const source = { "src/a.js": "// changed" };
      measures[`source only, \`${view}\``] = afterAnswer(source);
      measures[`with a new test, \`${view}\``] = afterAnswer({
        ...source,
        "test/b.test.js": 'require("node:test")("new", () => {});',
      });
    }
    const { plain, ...times } = await medians(measures);
    const rows = Object.entries(times).map(([label, ms]) =>
      row(label, ms, plain, label.startsWith("source") ? 1.1 : undefined),
    );
    printTable(["answer to result (ms)", "the check alone", "pi-delegate", "ratio", "target"], rows);
    return [];
  },
};

console.log(machine());
const rows = [];
for (const name of flags.only.split(",")) rows.push(...(await SCENARIOS[name]()));
if (rows.length > 0) printTable(["ms", "@tintinweb/pi-subagents", "pi-delegate", "ratio", "target"], rows);
