import { chmodSync, readFileSync, rmSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { Journal } from "../../src/changes/journal.ts";
import { undo } from "../../src/changes/undo.ts";
import { isSettled } from "../../src/os/paths.ts";
import { child, eventually, snapshot } from "../support/child.ts";
import { scratch } from "../support/scratch.ts";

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

/** Undoes from what is on disk, as another process would. */
const undone = (root, agent) => undo(root, new Journal(agent.runDir));

async function expectRoundTrip(box, agent, command, changes, root = box.repo) {
  const before = snapshot(root);
  await agent.ok(command);
  expect(agent.changes()).toEqual(changes);
  expect(undone(root, agent).leftAlone).toEqual([]);
  expect(snapshot(root)).toEqual(before);
}

describe("every kind of change is reported and undone", () => {
  test("on a dirty tree, leaving git's own files as they were", async () => {
    const box = scratch(FILES);
    box.put("README.md", "stashed\n");
    box.git("stash", "-q");
    box.put("src/edit.ts", "staged\n");
    box.git("add", "src/edit.ts");
    box.put("src/edit.ts", "unstaged\n");
    box.put("src/untouched.ts", "untracked\n");
    const gitFiles = snapshot(box.path(".git"));
    await expectRoundTrip(box, child(box, ["src"]), WORK, CHANGES);
    expect(snapshot(box.path(".git"))).toEqual(gitFiles);
  });

  test.each([
    ["a folder that is not a repo", { init: false }],
    ["a repo with no commit", { commit: false }],
  ])("in %s", async (_, options) => {
    const box = scratch(FILES, options);
    await expectRoundTrip(box, child(box, ["."]), WORK, CHANGES);
  });

  test("from a subfolder", async () => {
    const box = scratch(FILES);
    await expectRoundTrip(box, child(box, ["."], { cwd: "src" }), `cd ..; ${WORK}`, CHANGES);
  });

  test("in a linked worktree", async () => {
    const box = scratch(FILES);
    box.git("worktree", "add", "-q", "../linked");
    const agent = child(box, ["."], { cwd: "../linked" });
    await agent.refused("echo x > .git || git commit --allow-empty -m x");
    await expectRoundTrip(box, agent, WORK, CHANGES, box.path("../linked"));
  });

  test.each([["."], ["lib/src"]])("in a submodule, with the scope %s", async (scope) => {
    const [box, library] = [scratch(), scratch(FILES)];
    box.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", library.repo, "lib");
    const changes = CHANGES.map((change) => change.replaceAll("src/", "lib/src/"));
    await expectRoundTrip(box, child(box, [scope]), `cd lib; ${WORK}`, changes);
  });

  test("where git converts line endings", async () => {
    const box = scratch({ ".gitattributes": "*.txt text eol=crlf\n", "a.txt": "one\r\n" });
    expect(box.git("cat-file", "-s", ":a.txt")).toBe("4");
    await expectRoundTrip(box, child(box, ["."]), "rm a.txt", ["deleted a.txt"]);
  });

  test("in a scope that did not exist, along with the folders above it", async () => {
    const box = scratch(FILES);
    await expectRoundTrip(box, child(box, ["a/b/c"]), "touch a/b/c/x", ["added a/b/c/x"]);
  });

  test("when the command locks what it changed", async () => {
    const box = scratch({ "src/shut/a": "a", "src/locked/b": "b", "src/c": "c" });
    const command = "cd src; echo x | tee shut/a locked/new > c; rm locked/b; chmod 000 shut c; chmod 555 locked";
    const changes = ["modified src/c", "deleted src/locked/b", "added src/locked/new", "modified src/shut/a"];
    await expectRoundTrip(box, child(box, ["src"]), command, changes);
  });

  test("when the command makes a repo, or something that looks like one", async () => {
    const box = scratch({ "src/build/a.ts": "a", "src/b.ts": "b" });
    const before = snapshot(box.repo);
    const agent = child(box, ["src"]);
    await agent.ok(
      "mkdir -p src/odd/dist; echo junk > src/odd/.git; git init -q --template= src; echo build > src/.gitignore",
    );
    await agent.ok("rm src/build/a.ts src/b.ts");
    expect(agent.changes()).toEqual(expect.arrayContaining(["added src/.git/HEAD", "deleted src/build/a.ts"]));
    undone(box.repo, agent);
    expect(snapshot(box.repo)).toEqual(before);
  });

  test("when a protected link is replaced", async () => {
    const box = scratch({ "shared/delegate.yaml": "" });
    symlinkSync("shared", box.path(".pi"));
    const changes = ["deleted .pi", "added .pi/delegate.yaml"];
    await expectRoundTrip(box, child(box, ["."]), "rm .pi; mkdir .pi; echo x > .pi/delegate.yaml", changes);
  });
});

describe("what git ignores", () => {
  const withIgnored = () => {
    const box = scratch({ "src/a.ts": "a", ".gitignore": "*.log\ndata/\ndist/\ntmp/\n" });
    for (const name of ["src/old.log", "src/data/sub/db"]) box.put(name, "precious");
    return box;
  };

  test("is undone if it is a file, and not writable if it is a folder", async () => {
    const box = withIgnored();
    const agent = child(box, ["src"]);
    await agent.refused("rm -r src/data");
    await expectRoundTrip(box, agent, "rm src/old.log", ["deleted src/old.log"]);
  });

  test("is writable and undone if the scope names it", async () => {
    const box = withIgnored();
    await expectRoundTrip(box, child(box, ["src/data"]), "rm -r src/data/sub", ["deleted src/data/sub/db"]);
  });

  test("stays writable and is undone if the run made it", async () => {
    const box = withIgnored();
    const before = snapshot(box.repo);
    const agent = child(box, ["."]);
    await agent.ok("mkdir -p tmp/deep");
    await agent.ok("touch tmp/deep/x");
    expect(undone(box.repo, agent).restored).toEqual(["tmp/deep/x"]);
    expect(snapshot(box.repo)).toEqual(before);
  });

  test("is not reported if it is build output", async () => {
    const agent = child(withIgnored(), ["."]);
    await agent.ok("mkdir dist && touch dist/a.js");
    await agent.ok("touch dist/b.js");
    expect(agent.changes()).toEqual([]);
  });
});

describe("someone else's work", () => {
  test("between two commands is not the run's", async () => {
    const box = scratch(FILES);
    const agent = child(box, ["src"]);
    await agent.ok("echo child > src/edit.ts");
    box.put("src/gone.ts", "user\n");
    box.put("src/run.sh", "user\n");
    await agent.ok("echo child > src/run.sh");
    expect(undone(box.repo, agent).restored).toEqual(["src/edit.ts", "src/run.sh"]);
    expect(["src/edit.ts", "src/gone.ts", "src/run.sh"].map(box.read)).toEqual(["edit\n", "user\n", "user\n"]);
  });

  test("in a file that the run also changed is left alone and reported", async () => {
    const box = scratch(FILES);
    const agent = child(box, ["src"]);
    await agent.ok("cd src; mkdir new; echo child | tee edit.ts run.sh new/a.ts; rm gone.ts old.ts");
    box.put("src/edit.ts", "user, during\n");
    await agent.ok("echo child >> src/edit.ts");
    for (const name of ["src/run.sh", "src/gone.ts", "src/new/theirs.ts"]) box.put(name, "user, after\n");

    expect(undone(box.repo, agent)).toMatchObject({
      restored: ["src/new/a.ts", "src/old.ts"],
      leftAlone: [
        { path: "src/edit.ts", reason: "someone else also edited it during the run" },
        { path: "src/gone.ts", reason: "it was changed after the run" },
        { path: "src/run.sh", reason: "it was changed after the run" },
      ],
    });
    expect(box.read("src/edit.ts")).toBe("user, during\nchild\n");
    expect(new Set(["src/run.sh", "src/gone.ts", "src/new/theirs.ts"].map(box.read))).toEqual(
      new Set(["user, after\n"]),
    );
  });

  test("saved while a command runs is taken for the run's, but undo keeps a copy", async () => {
    const box = scratch(FILES);
    const agent = child(box, ["src"]);
    const running = agent.ok("touch src/started; until [ -e go ]; do sleep 0.02; done");
    await eventually(() => expect(box.has("src/started")).toBe(true));
    box.put("src/edit.ts", "user\n");
    box.put("go", "");
    await running;
    expect(readFileSync(join(undone(box.repo, agent).savedIn, "src/edit.ts"), "utf8")).toBe("user\n");
  });

  test("that turned a folder into a link does not lead undo out of the repo", async () => {
    const box = scratch({ "src/sub/a.ts": "a" });
    const agent = child(box, ["src"]);
    await agent.ok("rm src/sub/a.ts");
    rmSync(box.path("src/sub"), { recursive: true });
    symlinkSync(box.home, box.path("src/sub"));
    expect(undone(box.repo, agent).leftAlone).toEqual([
      { path: "src/sub/a.ts", reason: "it now lies behind a symbolic link" },
    ]);
    expect(box.has("../home/a.ts")).toBe(false);
  });
});

test("a file tool's write while a command runs is recorded once", async () => {
  const box = scratch(FILES);
  const before = snapshot(box.repo);
  const agent = child(box, ["src"]);
  const running = agent.ok("touch src/started; until [ -e src/new/go ]; do sleep 0.02; done");
  await eventually(() => expect(box.has("src/started")).toBe(true));
  await agent.write("src/edit.ts", "tool\n");
  await agent.write("src/new/go", "");
  await running;
  expect(undone(box.repo, agent).leftAlone).toEqual([]);
  expect(snapshot(box.repo)).toEqual(before);
});

test("a second undo does nothing, and odd permissions come back", async () => {
  const box = scratch(FILES);
  chmodSync(box.path("src/edit.ts"), 0o440);
  const agent = child(box, ["src"]);
  await agent.ok("rm -f src/edit.ts");
  expect(undone(box.repo, agent).restored).toEqual(["src/edit.ts"]);
  expect(undone(box.repo, agent)).toEqual({ restored: [], leftAlone: [] });
  expect(statSync(box.path("src/edit.ts")).mode & 0o777).toBe(0o440);
});

test("what cannot be copied is reported and left alone", async () => {
  const box = scratch(FILES);
  const agent = child(box, ["src"]);
  await agent.ok("mkfifo src/pipe; truncate -s 65M src/huge; rm src/gone.ts");
  const reason = "it is too large or too odd to keep a copy of";
  expect(undone(box.repo, agent)).toEqual({
    restored: ["src/gone.ts"],
    leftAlone: ["src/huge", "src/pipe"].map((path) => ({ path, reason })),
  });
});

test("a run keeps its own copy of a file that an earlier run of the process has already hashed", async () => {
  const box = scratch(FILES);
  box.put("src/draft.ts", "not in git\n");
  // Only a file that has been still for a while is remembered.
  await vi.waitUntil(() => isSettled(statSync(box.path("src/draft.ts"))), 10_000);
  await child(box, ["src"]).ok("true");
  const later = child(box, ["src"]);
  await later.ok("echo gone > src/draft.ts; echo more >> src/edit.ts");
  expect(undone(box.repo, later).restored).toEqual(["src/draft.ts", "src/edit.ts"]);
  expect([box.read("src/draft.ts"), box.read("src/edit.ts")]).toEqual(["not in git\n", "edit\n"]);
});
