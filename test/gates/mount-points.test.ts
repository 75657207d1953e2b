import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { Journal } from "../../src/changes/journal.ts";
import { Watcher } from "../../src/changes/watcher.ts";
import { libraryTurns } from "../../src/gates/shell/library.ts";
import { confine } from "../../src/gates/shell/sandbox.ts";
import { runScript } from "../../src/os/process.ts";
import { child, eventually, host } from "../support/child.ts";
import { scratch } from "../support/scratch.ts";

const waiting = (name) => `touch ${name}-started; until [ -e ../${name}-go ]; do sleep 0.02; done`;
const started = (box, name) => eventually(() => expect(box.has(`${name}-started`)).toBe(true));

test.each(["ends", "dies and is recovered"])("a protected name stays taken when another process %s", async (how) => {
  const box = scratch();
  const first = host(box, ["."], waiting("first"));
  await started(box, "first");
  const runs = join(box.places().stateDir, "runs");
  const journal = new Journal(join(runs, readdirSync(runs)[0]));
  const second = host(box, ["."], `${waiting("second")}; mkdir -p .pi; echo x > .pi/settings.json`);
  await started(box, "second");

  if (how === "ends") box.put("../first-go", "");
  else await first.kill().then(() => Watcher.recover(journal));
  await first.exited;
  box.put("../second-go", "");
  expect(await second.output).toContain("Read-only file system");
  expect([box.has(".pi"), box.has(".github")]).toEqual([false, false]);
});

test("a dead process holds nothing", async () => {
  const box = scratch();
  const dead = host(box, ["."], waiting("dead"));
  await started(box, "dead");
  await dead.kill();
  expect(box.has(".pi")).toBe(true);
  await child(box, ["."]).ok("true");
  expect([box.has(".pi"), readdirSync(join(box.places().stateDir, "mount-points"))]).toEqual([false, []]);
});

test("another process's stand-in is not taken for a change", async () => {
  const box = scratch({ "Cargo.toml": "", ".gitignore": "Cargo.lock\n", "src/a.rs": "" });
  const other = host(box, ["src"], `until [ -e ../go ]; do sleep 0.02; done`);
  await eventually(() => expect(box.has("Cargo.lock")).toBe(true));
  const agent = child(box, ["."]);
  const running = agent.ok(waiting("mine"));
  await started(box, "mine");
  box.put("../go", "");
  await other.exited;
  box.put("../mine-go", "");
  await running;
  expect(agent.changes()).toEqual(["added mine-started"]);
});

/** A policy that hides `count` files with long names. */
function hiding(box, count) {
  const hidden = Array.from({ length: count }, (_, index) => box.path(`${"x".repeat(240)}${index}`));
  for (const path of hidden) box.put(path, "");
  return { writable: [], readOnly: [], hidden, hiddenGlobs: [], network: [], unixSockets: false };
}

test("a command with many mounts can start after the last one with a network has ended", async () => {
  const box = scratch();
  using confined = await confine("true", hiding(box, 600), box.places());
  expect(confined.script).toContain("--args");
  await child(box, [], { shell: { network: ["example.invalid"] } }).ok("true");
  await libraryTurns.onIdle();
  expect(await runScript(confined.script, { cwd: box.repo, env: {}, onOutput() {} })).toBe(0);
});

test("too many mounts are explained by our settings", async () => {
  const box = scratch();
  await expect(confine("true", hiding(box, 3100), box.places())).rejects.toThrow("narrow `allowed_paths`");
});
