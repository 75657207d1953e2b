import { randomInt } from "node:crypto";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import { describe, expect, test, vi } from "vitest";
import { Journal } from "../../src/changes/journal.ts";
import { undo } from "../../src/changes/undo.ts";
import { Watcher } from "../../src/changes/watcher.ts";
import { explainRefusal, sandboxTrouble } from "../../src/gates/shell/sandbox.ts";
import { child, eventually, host, localServer, processesWith, snapshot } from "../support/child.ts";
import { scratch } from "../support/scratch.ts";

/** A sleep that no other process on the machine is doing. */
const uniqueSleep = () => `sleep 100.${randomInt(1e9)}`;
const noneLeft = (mark) => eventually(() => expect(processesWith(mark)).toEqual([]));

function journalOfHost(box) {
  const runs = join(box.places().stateDir, "runs");
  return new Journal(join(runs, readdirSync(runs)[0]));
}

describe.each([true, false])("with sandbox: %s", (sandbox) => {
  /** Only the sandbox can hold a process that leaves its group. */
  const lingering = (sleep) => `${sleep} & ${sandbox ? `setsid ${sleep} &` : ""} (trap '' TERM; ${sleep}) &`;

  test("the exit code and both streams come back", async () => {
    const result = await child(scratch(), [], { shell: { sandbox } }).run("echo out; sleep 0.05; echo err >&2; exit 7");
    expect(result).toMatchObject({ exit: 7, output: "out\nerr\n", obstacles: [] });
  });

  test("a command that ends leaves no process", async () => {
    const sleep = uniqueSleep();
    await child(scratch(), [], { shell: { sandbox } }).ok(lingering(sleep));
    await noneLeft(sleep);
  });

  test("a timeout leaves no process", async () => {
    const sleep = uniqueSleep();
    const { exit } = await child(scratch(), [], { shell: { sandbox } }).run(`${lingering(sleep)} wait`, {
      timeoutS: 0.3,
    });
    expect(exit).toBe("timeout");
    await noneLeft(sleep);
  });

  test("an abort leaves no process, and keeps the work so far on record", async () => {
    const [sleep, stop] = [uniqueSleep(), new AbortController()];
    const agent = child(scratch(), ["src"], { shell: { sandbox } });
    const command = `mkdir -p src; touch src/half; ${lingering(sleep)} echo started; wait`;
    const { exit } = await agent.run(command, { signal: stop.signal, onOutput: () => stop.abort() });
    expect([exit, agent.changes()]).toEqual(["stopped", ["added src/half"]]);
    await noneLeft(sleep);
  });

  test("kill -9 of the host leaves no process, and the command can still be undone", async () => {
    const box = scratch({ "src/a.ts": "a\n", "src/b.ts": "b\n", "src/c.ts": "c\n", ".gitignore": "dist/\n" });
    box.put("src/a.ts", "uncommitted\n");
    const [before, sleep] = [snapshot(box.repo), uniqueSleep()];
    const command = `echo x > src/a.ts; rm src/b.ts; mkdir new; ${lingering(sleep)} touch new/started; wait`;
    const running = host(box, ["."], command, { sandbox });
    await eventually(() => expect(box.has("new/started")).toBe(true));
    await running.kill();
    await noneLeft(sleep);

    const journal = journalOfHost(box);
    await Watcher.recover(journal);
    await Watcher.recover(journal);
    expect(undo(box.repo, journal)).toMatchObject({ restored: ["new/started", "src/a.ts", "src/b.ts"], leftAlone: [] });
    expect(snapshot(box.repo)).toEqual(before);
  });
});

test("what the user saves after a crash is not taken for the command's", async () => {
  const box = scratch({ "src/a.ts": "a\n", "src/b.ts": "b\n" });
  const running = host(box, ["src"], `echo x > src/a.ts; ${uniqueSleep()}`);
  await eventually(() => expect(box.read("src/a.ts")).toBe("x\n"));
  await running.kill();
  // Longer than the last sign of life may lag behind the crash.
  await pause(1200);
  box.put("src/b.ts", "user\n");
  const journal = journalOfHost(box);
  await Watcher.recover(journal);
  expect(journal.net().map(({ path }) => path)).toEqual(["src/a.ts"]);
});

test.each(["SIGKILL", "SIGTERM"])("%s ends a host and its network bridge", async (signal) => {
  const [box, server] = [scratch(), await localServer("hello")];
  const running = host(box, [], `curl -s localhost:${server.port}; ${uniqueSleep()}`, {
    network: [`localhost:${server.port}`],
  });
  await eventually(() => expect(server.requests).toBe(1));
  expect(processesWith(`UNIX-LISTEN:${box.root}`)).not.toEqual([]);
  expect(await running.kill(signal)).toEqual([null, signal]);
  await noneLeft(box.root);
});

describe("sandboxTrouble", () => {
  test("finds none here", async () => {
    expect(await sandboxTrouble(scratch().places())).toBeUndefined();
  });

  test("names missing programs and how to install them", async () => {
    const box = scratch();
    vi.stubEnv("PATH", box.home);
    expect(await sandboxTrouble(box.places())).toEqual({
      cause: "bwrap, socat, rg not installed",
      remedy: "sudo apt-get install bubblewrap socat ripgrep",
    });
  });

  test("blames AppArmor only when it is restricting", () => {
    const output = "bwrap: setting up uid map: Permission denied";
    expect(explainRefusal(output, "1\n")).toEqual({
      cause: `the sandbox does not start (${output}); AppArmor restricts user namespaces`,
      remedy: "sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0",
    });
    expect(explainRefusal(output, undefined).cause).not.toContain("AppArmor");
  });
});
