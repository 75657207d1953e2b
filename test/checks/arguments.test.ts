import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { delegate, project, worker, write } from "../support/pi.ts";
import { ROOT } from "../support/scratch.ts";

const IN_JS = 'it("is alone", () => require("node:assert").equal(process.argv.slice(2).join(), ""));';
const IN_PYTHON =
  "import sys, unittest\nclass T(unittest.TestCase):\n    def test_alone(self):\n        self.assertEqual(sys.argv[1:], [])\n";

test.for([
  ["jest", "node_modules/.bin/jest", "test/a.test.js", IN_JS],
  ["mocha", "node_modules/.bin/mocha", "test/a.test.js", IN_JS],
  ["unittest", "python3 -m unittest", "test_a.py", IN_PYTHON],
])("a test that reads the arguments of %s finds none of ours", async ([runner, verify, path, text]) => {
  const box = await project(
    { parent: [delegate(worker("w", { verify }))], w: [write("src/a.txt", "a"), "ok"] },
    { files: { [path]: text, "package.json": "{}", ".gitignore": "node_modules\n__pycache__\n" } },
  );
  mkdirSync(box.path("node_modules"));
  symlinkSync(join(ROOT, "node_modules/.bin"), box.path("node_modules/.bin"));
  await box.pi();
  expect(box.records()[0].verify.comparison).toMatchObject({ outcome: "passed", runners: [runner], tests_run: 1 });
});
