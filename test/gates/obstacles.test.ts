import { expect, test } from "vitest";
import { findObstacles } from "../../src/gates/shell/obstacles.ts";

const settingsFor = (output, exit) =>
  findObstacles(output, exit, { hidden: ["/repo/.env"] }).map(({ advice }) => advice.match(/`([\w.]+)/)[1]);

test.each([
  ["npm error request failed, reason: getaddrinfo EAI_AGAIN registry.example", ["shell.network"]],
  ["curl: (6) Could not resolve host: example.invalid", ["shell.network"]],
  ["socket.gaierror: [Errno -3] Temporary failure in name resolution", ["shell.network"]],
  ["PermissionError: [Errno 13] Permission denied: '.env'", ["fs.allow_secrets"]],
  ["Failed to move to new namespace: PID namespaces supported, errno = Operation not permitted", ["shell.sandbox"]],
  ["cannot clone: Operation not permitted", ["shell.sandbox"]],
  ["fatal: renaming 'src' failed: Invalid cross-device link", ["mv"]],
  ["sed: cannot rename a: Value too large for defined data type", ["view"]],
  ["bash: ./run.sh: Permission denied", []],
  ["AssertionError: expected 1 to be 2", []],
])("%s", (output, settings) => {
  expect(settingsFor(output, 1)).toEqual(settings);
});

test("errors that a passing test prints are not obstacles", () => {
  expect(settingsFor("ok 1 - retries on ECONNREFUSED\nok 2 - reports EROFS", 0)).toEqual([]);
});
