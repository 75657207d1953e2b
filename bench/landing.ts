// The longest stall of the event loop while 10,000 files are collected, landed and undone: node bench/landing.ts [files]
import { readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { call } from "../test/support/scripted-model.ts";
import { CLI, machine, makeBox, printTable } from "./lab.ts";

const FILES = Number(process.argv[2] ?? 10_000);
/** Logs each gap between ticks. A gap also counts time in which the machine ran others, so our own CPU time is kept too. */
const PROBE = `import { writeFileSync } from "node:fs";
const gaps = [];
const cpu = () => { const { user, system } = process.threadCpuUsage(); return (user + system) / 1000; };
let last = [Date.now(), cpu()];
const tick = () => {
  const now = [Date.now(), cpu()];
  if (now[0] - last[0] > 5) gaps.push({ at: last[0], ms: now[0] - last[0], cpuMs: now[1] - last[1] });
  last = now;
};
setInterval(tick, 1).unref();
process.on("exit", () => { tick(); writeFileSync(new URL("gaps.json", import.meta.url), JSON.stringify(gaps)); });`;

const rows = [];
for (const view of ["overlay", "copy"]) {
  const box = makeBox();
  box.put("probe.mjs", PROBE);
  box.put("agent/delegate.yaml", `view: ${view}`);
  box.put("agent/agents/worker.md", "---\ndescription: Edits files.\ntools: bash, edit\n---\nYou edit files.\n");
  for (let index = 0; index < FILES; index++)
    box.put(`repo/src/${index % 100}/${index}.txt`, `${index}\n${"one more line of a source file\n".repeat(30)}`);
  box.commit();

  /** Loading the program, which is the first gap, is not counted. `from` gives the time at which the work starts. */
  const measure = async (what, args, script = {}, from = (gaps) => gaps[0].at + 1) => {
    rmSync(join(box.root, "gaps.json"), { force: true });
    const command = [process.execPath, "--import", join(box.root, "probe.mjs"), CLI, ...args];
    const { wallMs } = await box.run(script, { command });
    const all = JSON.parse(readFileSync(join(box.root, "gaps.json"), "utf8"));
    const gaps = all.filter(({ at }) => at >= from(all));
    const longest = (key) => Math.max(0, ...gaps.map((gap) => gap[key])).toFixed(0);
    rows.push([view, what, (wallMs / 1000).toFixed(1), longest("ms"), longest("cpuMs")]);
  };
  let askedAt = 0;
  const edit = () => {
    askedAt = Date.now();
    return call("bash", { command: "cd src; sed -i s/one/ONE/ [1-6]*/*; mkdir moved; mv [078]* moved; rm -r 9*" });
  };
  await measure(
    "run, collect and land",
    ["run", "worker", "[[w]] Work.", "--allow", "src"],
    { w: [edit] },
    () => askedAt,
  );
  const id = readdirSync(join(box.root, "agent/delegate/runs")).find((name) => !name.startsWith("."));
  await measure("undo", ["runs", "undo", id]);
  await measure("land", ["runs", "land", id]);
}
console.log(`${FILES} files; ${machine()}\n`);
printTable(["View", "What", "Whole (s)", "Longest stall (ms)", "Longest, by CPU time (ms)"], rows);
