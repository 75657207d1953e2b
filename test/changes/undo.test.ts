import { execFileSync } from "node:child_process";
import { chmodSync, readFileSync, rmSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { snapshot, VIEWS } from "../support/child.ts";
import { scratch } from "../support/scratch.ts";
import { writer } from "./runs.ts";

const FILES = {
  "src/edit.ts": "edit\n",
  "src/gone.ts": "gone\n",
  "src/old.ts": "renamed\n",
  "src/run.sh": "run\n",
  "src/logo.png": Buffer.from([0x89, 0, 1, 2, 0xff]),
  "README.md": "read me\n",
};
const WORK = `cd src; echo more >> edit.ts; rm gone.ts; mv old.ts new.ts; chmod +x run.sh; printf '\\0\\377' >> logo.png
  mkdir -p deep/er empty; echo added > deep/er/added.ts; ln -s edit.ts link`;
const CHANGES = [
  "added src/deep/er/added.ts",
  "modified src/edit.ts",
  "deleted src/gone.ts",
  "added src/link",
  "modified src/logo.png",
  "renamed src/old.ts -> src/new.ts",
  "mode src/run.sh",
];

describe.each(VIEWS)("with view: %s", (view) => {
  /** Gives the run, landed. */
  async function landed(box, scope, command, options) {
    const agent = writer(box, scope, { view, ...options });
    await agent.ok(command);
    expect(await agent.land()).toBeUndefined();
    return agent;
  }

  async function expectRoundTrip(box, scope, command, changes, options) {
    const before = snapshot(box.repo);
    const agent = await landed(box, scope, command, options);
    expect(agent.changes()).toEqual(changes);
    expect(snapshot(box.repo)).not.toEqual(before);
    expect((await agent.undo()).problems).toEqual([]);
    expect(snapshot(box.repo)).toEqual(before);
  }

  describe("every kind of change lands and is undone", () => {
    test("on a dirty tree, leaving git's own files as they were", async () => {
      const box = scratch(FILES);
      box.put("README.md", "stashed\n");
      box.git("stash", "-q");
      box.put("src/edit.ts", "staged\n");
      box.git("add", "src/edit.ts");
      box.put("src/edit.ts", "unstaged\n");
      box.put("src/untouched.ts", "untracked\n");
      const gitFiles = snapshot(box.path(".git"));
      await expectRoundTrip(box, ["src"], WORK, CHANGES);
      expect(snapshot(box.path(".git"))).toEqual(gitFiles);
    });

    test("from a subfolder", () => expectRoundTrip(scratch(FILES), ["."], `cd ..; ${WORK}`, CHANGES, { cwd: "src" }));

    test("in a scope that did not exist, along with the folders above it", () =>
      expectRoundTrip(scratch(FILES), ["a/b/c"], "mkdir -p a/b/c; touch a/b/c/x", ["added a/b/c/x"]));

    test("when the command locks what it changed", async () => {
      const box = scratch({ "src/shut/a": "a", "src/locked/b": "b", "src/c": "c" });
      const command = "cd src; echo x | tee shut/a locked/new > c; rm locked/b; chmod 000 shut c; chmod 555 locked";
      const changes = ["modified src/c", "deleted src/locked/b", "added src/locked/new", "modified src/shut/a"];
      await expectRoundTrip(box, ["src"], command, changes);
      // Or an ordinary user could not remove the idle copy.
      execFileSync("chmod", ["-R", "u+rwx", box.agentDir]);
    });

    test("when the command makes a repo and ignore rules, which hide nothing", async () => {
      const box = scratch({ "src/build/a.ts": "a", "src/b.ts": "b" });
      const command = "git init -q src; echo '*' > src/.gitignore; rm src/build/a.ts; echo x > src/b.ts";
      await expectRoundTrip(box, ["src"], command, [
        "added src/.gitignore",
        "modified src/b.ts",
        "deleted src/build/a.ts",
      ]);
    });

    test("with odd permissions", async () => {
      const box = scratch(FILES);
      chmodSync(box.path("src/edit.ts"), 0o440);
      await expectRoundTrip(box, ["src"], "rm -f src/edit.ts", ["deleted src/edit.ts"]);
    });

    test("in a file over 64 MB", async () => {
      const box = scratch(FILES);
      const content = Buffer.alloc(65 * 2 ** 20, "large ");
      box.put("src/huge", content);
      const agent = await landed(box, ["src"], "echo more >> src/huge");
      expect(agent.changes()).toEqual(["modified src/huge"]);
      expect(readFileSync(box.path("src/huge")).equals(Buffer.concat([content, Buffer.from("more\n")]))).toBe(true);
      expect((await agent.undo()).files).toEqual(["src/huge"]);
      expect(readFileSync(box.path("src/huge")).equals(content)).toBe(true);
    });
  });

  describe("undo", () => {
    test("leaves alone and reports what the user has changed since", async () => {
      const box = scratch(FILES);
      const agent = await landed(
        box,
        ["src"],
        "cd src; mkdir new; echo child | tee run.sh new/a.ts; rm gone.ts old.ts",
      );
      const saved = ["src/run.sh", "src/gone.ts", "src/new/theirs.ts"];
      for (const name of saved) box.put(name, "user\n");
      expect(await agent.undo()).toMatchObject({
        ok: false,
        files: ["src/new/a.ts", "src/old.ts"],
        problems: ["src/gone.ts", "src/run.sh"].map((path) => ({ path, reason: "it was changed after the run" })),
      });
      expect(saved.map(box.read)).toEqual(saved.map(() => "user\n"));
      expect(readFileSync(join(agent.runDir, "overwritten/src/new/a.ts"), "utf8")).toBe("child\n");
    });

    test("is not led out of the repo by a folder that became a link", async () => {
      const box = scratch({ "src/sub/a.ts": "a" });
      const agent = await landed(box, ["src"], "rm src/sub/a.ts");
      rmSync(box.path("src/sub"), { recursive: true });
      symlinkSync(box.home, box.path("src/sub"));
      expect((await agent.undo()).problems).toEqual([
        { path: "src/sub/a.ts", reason: "a file or a symbolic link now stands where its folder was" },
      ]);
      expect(box.has("../home/a.ts")).toBe(false);
    });

    test("does nothing a second time, and the work can land again", async () => {
      const box = scratch(FILES);
      const agent = await landed(box, ["src"], "chmod +x src/run.sh");
      expect([(await agent.undo()).files, (await agent.undo()).files]).toEqual([["src/run.sh"], []]);
      await agent.landByHand();
      expect(statSync(box.path("src/run.sh")).mode & 0o111).toBe(0o111);
    });
  });
});
