import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { ROOT, scratch } from "../support/scratch.ts";

/** Evaluates `expression` in a process that takes itself for another system. No sandbox is started. */
function pretending(system, expression) {
  const box = scratch();
  const script = `
    for (const [key, value] of Object.entries(${JSON.stringify(system)})) Object.defineProperty(process, key, { value });
    const { confine, sandboxTrouble } = await import("${ROOT}/src/gates/shell/sandbox.ts");
    const { findObstacles } = await import("${ROOT}/src/gates/shell/obstacles.ts");
    const places = ${JSON.stringify(box.places())};
    async function scriptFor(policy) {
      const nothing = { writable: [], readOnly: [], hidden: [], hiddenGlobs: [], network: [], unixSockets: false };
      using confined = await confine("true", { ...nothing, ...policy }, places);
      return confined.script;
    }
    console.log(JSON.stringify(await (${expression})));`;
  const env = { PATH: process.env.PATH, HOME: box.home, TMPDIR: box.root, JAVA_TOOL_OPTIONS: "-Dpassword=hunter2" };
  const options = { cwd: box.repo, env, encoding: "utf8" };
  return JSON.parse(execFileSync(process.execPath, ["--input-type=module", "-e", script], options));
}

const onMac = (expression) => pretending({ platform: "darwin" }, expression);

test("macOS: the script starts no program by name, and its globs have no braces", () => {
  const script = onMac(`scriptFor({ hiddenGlobs: ["/vault/*.{sql,csv}"] })`);
  expect(script).toMatch(/^\/usr\/bin\/env /);
  expect(script).toMatch(/vault.*\.sql/);
  expect(script).toMatch(/vault.*\.csv/);
  expect(script).not.toContain("sql,csv");
});

test("macOS: a listed port opens that port alone, and only shell.listen opens more", () => {
  const [listed, listening] = onMac(
    `[await scriptFor({ network: ["localhost:5432"] }), await scriptFor({ listen: true })]`,
  );
  expect(listed).toContain('(allow network-outbound (remote ip "localhost:5432"))');
  expect(listed).not.toMatch(/"(\*|localhost):\*"/);
  expect(listening).toContain('(allow network-bind (local ip "*:*"))');
});

test("macOS: JAVA_TOOL_OPTIONS passes only when named", () => {
  const scripts = onMac("[await scriptFor({}), await scriptFor({ javaOptions: true })]");
  expect(scripts.map((script) => script.includes("hunter2"))).toEqual([false, true]);
});

test("macOS: a refused port is not taken for a Unix socket", () => {
  const settings = {
    "Error: listen EPERM: operation not permitted 127.0.0.1:3000": "shell.listen: true",
    "Error: listen EPERM: operation not permitted 0.0.0.0": "shell.listen: true",
    "Error: listen EPERM: operation not permitted ::1:3000": "shell.listen: true",
    "listen tcp 127.0.0.1:0: bind: operation not permitted": "shell.listen: true",
    "Error: connect EPERM 127.0.0.1:5432 - Local (0.0.0.0:0)": "shell.network: [localhost:<port>]",
    "dial tcp [::1]:5432: connect: operation not permitted": "shell.network: [localhost:<port>]",
    "Error: connect EPERM 203.0.113.7:443 - Local (0.0.0.0:0)": "shell.network: [<host>]",
    "PermissionError: [Errno 1] Operation not permitted": "shell.network",
    "Error: listen EPERM: operation not permitted /tmp/tsx-501/1.pipe": "shell.unix_sockets: true",
    "Error: connect EPERM /var/run/service.sock": "shell.unix_sockets: true",
  };
  const advice = onMac(`${JSON.stringify(Object.keys(settings))}.map((line) => findObstacles(line, 1, [])[0].advice)`);
  expect(advice.map((text) => text.split("`")[1])).toEqual(Object.values(settings));
});

test("with no seccomp filter, there is no bash unless Unix sockets are allowed", () => {
  const [trouble, thrown, allowed] = pretending(
    { arch: "riscv64" },
    "[await sandboxTrouble(places), await scriptFor({}).catch(String), await scriptFor({ unixSockets: true })]",
  );
  expect(trouble.cause).toContain("no seccomp filter for riscv64");
  expect(thrown).toContain(trouble.remedy);
  expect(allowed).toContain("--disable-userns");
});
