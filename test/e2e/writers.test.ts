import { chmodSync, readdirSync, statSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import {
  bash,
  delegate,
  idsIn,
  inBackground,
  latch,
  onRun,
  project,
  read,
  runsTool,
  statusesIn,
  until,
  worker,
  write,
} from "../support/pi.ts";
import { call } from "../support/scripted-model.ts";

const edit = (oldText, newText) => call("edit", { path: "src/a.txt", edits: [{ oldText, newText }] });
test("writers with disjoint scopes run at once, and each has only its own changes", async () => {
  const meet = (mine, theirs) =>
    bash(`touch ${mine}/here; for _ in $(seq 600); do test -e ${theirs}/here && exit; sleep 0.05; done; exit 1`);
  const box = await project({
    parent: [delegate(worker("a"), worker("b", { allowed_paths: ["other"] }))],
    a: [meet("src", "other")],
    b: [meet("other", "src")],
  });
  await box.pi();
  expect(box.records().map(({ commands, files }) => [commands[0].exit, files.map(({ path }) => path)])).toEqual([
    [0, ["src/here"]],
    [0, ["other/here"]],
  ]);
});

test("writers whose scopes overlap take turns: across calls, in the background and between processes", async () => {
  let [inside, clashes] = [0, 0];
  const scopes = [["src"], ["."], ["src/a.txt", "other"], ["other", "src"]];
  const box = await project({
    parent: [
      inBackground(worker("w0", { allowed_paths: scopes[0] }), worker("w1", { allowed_paths: scopes[1] })),
      delegate(worker("w2", { allowed_paths: scopes[2] }), worker("w3", { allowed_paths: scopes[3] })),
    ],
    async "*"({ who, step }) {
      if (step === 0 && ++inside > 1) clashes++;
      await sleep(250);
      if (step > 0) inside--;
      return step === 0 ? bash(`echo ${who} >> src/a.txt`) : "ok";
    },
  });
  await Promise.all([
    box.pi(),
    box.cli(["run", "worker", "[[w4]]", "--allow", "src"]),
    box.cli(["run", "worker", "[[w5]]", "--allow", "src/*.txt"]),
  ]);
  expect(clashes).toBe(0);
  expect(box.read("src/a.txt").match(/w\d/g).sort()).toEqual(["w0", "w1", "w2", "w3", "w4", "w5"]);
  expect(box.records().map(({ lines }) => lines.added)).toEqual([1, 1, 1, 1, 1, 1]);
});

test("a writer cannot wipe out what a sibling has just written, unless it comes after it", async () => {
  const box = await project({
    parent: [
      delegate(worker("x", { id: "x" }), worker("y")),
      delegate(worker("p", { id: "p" }), worker("q", { after: ["p"] })),
      delegate(worker("m"), worker("n")),
    ],
    x: [edit("two", "BY-X")],
    y: [read("src/a.txt"), write("src/a.txt", "one\ntwo\nBY-Y\n"), write("src/a.txt", "one\nBY-X\nBY-Y\n")],
    p: [write("src/p.txt", "by p\n")],
    q: [write("src/p.txt", "by q\n")],
    m: [write("src/m.txt", "by m\n")],
    n: [bash("echo by n > src/m.txt")],
  });
  const { results } = await box.pi();
  expect(box.model.of("y").at(-1).results[1]).toMatch(/^Denied: src\/a\.txt holds lines that run \w+ has just written/);
  expect(box.read("src/a.txt")).toBe("one\nBY-X\nBY-Y\n");
  expect(box.read("src/p.txt")).toBe("by q\n");
  expect(results[2]).toMatch(/warning: it replaced lines that run \w+ had just written in src\/m\.txt/);
});

test("a file tool refuses a file that the user saved since the child read it, but not one that the child's own command changed", async () => {
  const userSaves = (path, content, reply) => () => {
    box.put(path, content);
    return reply;
  };
  const box = await project({
    parent: [delegate(worker("w"))],
    w: [
      read("src/a.txt"),
      userSaves("src/a.txt", "one\ntwo\nmine\n", write("src/a.txt", "stale")),
      edit("one", "ONE"),
      read("src/a.txt"),
      bash("echo four >> src/a.txt"),
      edit("one", "ONE"),
      userSaves("src/unread.txt", "mine", write("src/unread.txt", "blind")),
    ],
  });
  await box.pi();
  const seen = box.model.of("w").at(-1).results;
  expect(seen.flatMap((text, index) => (/^Denied: .*Read it again/.test(text) ? index : []))).toEqual([1, 2, 6]);
  expect(box.read("src/a.txt")).toBe("ONE\ntwo\nmine\nfour\n");
  expect(box.read("src/unread.txt")).toBe("mine");
});

test("diff shows and undo restores exactly what a run changed, on a dirty tree, leaving the user's work and git alone", async () => {
  const binary = Buffer.from([0, 1, 2, 255]);
  const box = await project(
    {
      parent: [delegate(worker("w"))],
      w: [
        bash(
          "cd src; echo child >> a.txt; rm gone.txt; mv old.txt new.txt; chmod +x run.sh; printf '\\0\\9' > data.bin; mkdir d; echo x > d/made.txt; echo child > later.txt",
        ),
        () => {
          box.put("src/users.txt", "saved meanwhile");
          return bash("true");
        },
      ],
    },
    {
      files: {
        "src/a.txt": "a\n",
        "src/gone.txt": "g",
        "src/old.txt": "o",
        "src/run.sh": "r",
        "src/data.bin": binary,
        "src/later.txt": "l",
      },
    },
  );
  box.put("src/a.txt", "staged\n");
  box.git("add", "src/a.txt");
  box.put("src/a.txt", "dirty\n");
  chmodSync(box.path("src/run.sh"), 0o644);
  const gitState = () => [box.git("ls-files", "--stage"), box.git("for-each-ref"), box.git("stash", "list")];
  const before = gitState();
  const [id] = idsIn((await box.pi()).result);

  const { stdout: patch } = await box.cli(["runs", "diff", id]);
  expect(patch).toContain(" dirty\n+child\n");
  expect(patch).not.toContain("users.txt");
  box.put("../run.patch", patch);
  box.git("apply", "--reverse", "--check", "../run.patch");

  box.put("src/later.txt", "edited since");
  const undone = await box.cli(["runs", "undo", id]);
  expect(undone.exit).toBe(1);
  expect(undone.stdout).toContain("Left alone: src/later.txt");
  expect(box.git("status", "--short").split("\n")).toEqual(["MM src/a.txt", " M src/later.txt", "?? src/users.txt"]);
  expect(box.read("src/a.txt")).toBe("dirty\n");
  expect(statSync(box.path("src/run.sh")).mode & 0o777).toBe(0o644);
  expect(box.has("src/d")).toBe(false);
  expect(box.read(`${undone.stdout.match(/saved in (.*)\.$/m)[1]}/src/a.txt`)).toBe("dirty\nchild\n");
  expect(gitState()).toEqual(before);
});

test.for([
  ["a folder that is no repo", { init: false }],
  ["a repo with no commit", { commit: false }],
])("the undo action works in %s", async ([, repo]) => {
  const box = await project(
    { parent: [delegate(worker("w")), onRun("undo"), onRun("show")], w: [bash("rm src/a.txt; echo x > src/x")] },
    { repo },
  );
  const { results } = await box.pi();
  expect(results[1]).toContain("Restored 2 files");
  expect(results[2]).toMatch(/^\[done\] worker \w+ unverified undone/);
  expect(readdirSync(box.path("src"))).toEqual(["a.txt"]);
  expect(box.read("src/a.txt")).toBe("one\ntwo\nthree\n");
});

test("attempts in worktrees run at once on the uncommitted work, and nothing lands until asked, whole or not at all", async () => {
  let started = 0;
  const allStarted = latch();
  const attempt = (command) => [
    async () => {
      if (++started === 3) allStarted.open();
      await allStarted.opened;
      return bash(`cat other/wip.txt; node -e 'require("dep")'; echo x > ${box.path("src/direct.txt")}; ${command}`);
    },
  ];
  const box = await project(
    {
      parent: [
        delegate(...["a", "b", "c"].map((name) => worker(name, { worktree: true }))),
        (request) => {
          expect(box.git("status", "--short")).toBe("?? other/");
          return onRun("land", undefined, 0)(request);
        },
        onRun("land", undefined, 1),
        onRun("land", undefined, 2),
        onRun("undo", undefined, 2),
      ],
      a: attempt("sed -i s/one/A/ src/a.txt"),
      b: attempt("sed -i s/one/B/ src/a.txt; echo b > src/b.txt"),
      c: attempt("sed -i s/five/C/ src/a.txt"),
    },
    {
      files: {
        "src/a.txt": "one\ntwo\nthree\nfour\nfive\n",
        ".gitignore": "node_modules/\n",
        "node_modules/dep/index.js": "console.log('dep works')",
      },
    },
  );
  box.put("other/wip.txt", "uncommitted\n");
  const { results } = await box.pi();

  expect(box.model.of("a")[1].results[0]).toMatch(/^uncommitted\ndep works\n.*Read-only file system/s);
  expect(results[1]).toContain("Landed 1 file");
  expect(results[2]).toMatch(/Nothing of \w+ was landed: it conflicts with the repo in src\/a\.txt/);
  expect(box.read(results[2].match(/kept at (.*)\.$/)[1])).toContain("+B");
  expect(results[3]).toContain("Landed 1 file");
  expect(box.read("src/a.txt")).toBe("A\ntwo\nthree\nfour\nfive\n");
  expect(readdirSync(box.path("src"))).toEqual(["a.txt"]);
  expect(box.records().map(({ worktree }) => worktree)).toEqual(["landed", "unlanded", "discarded"]);
  expect([box.git("worktree", "list").split("\n").length, box.git("branch")]).toEqual([1, "* main"]);
  expect(readdirSync(box.tmp).filter((name) => name.startsWith("pi-delegate"))).toEqual([]);

  const pruned = JSON.parse((await box.cli(["runs", "prune", "--max-age-days", "0", "--json"])).stdout);
  expect(pruned.removed).toHaveLength(2);
  expect(box.records().map(({ worktree }) => worktree)).toEqual(["unlanded"]);
});

test("a worktree task builds on the unlanded one that it comes after, and a resumed one carries its work on", async () => {
  const box = await project({
    parent: [
      delegate(
        worker("a", { id: "a", worktree: true }),
        worker("b", { after: ["a"], worktree: true, verify: "test -f src/first" }),
      ),
      onRun("land", undefined, 1),
      ({ results }) => runsTool("resume", idsIn(results[0])[0], "More."),
      ({ results }) => ({
        calls: [idsIn(results[2])[0], idsIn(results[0])[1]].flatMap((id) => runsTool("land", id).calls),
      }),
    ],
    b: [write("src/third", "3")],
    a: [write("src/a.txt", "rewritten unread"), write("src/first", "1"), "ok", bash("cp src/first src/second"), "ok"],
  });
  const { results } = await box.pi();
  expect(statusesIn(results[0])).toEqual(["done", "done"]);
  expect(box.git("status", "--short")).toBe(" M src/a.txt\n?? src/first\n?? src/second\n?? src/third");
  expect(results[1]).toContain("which has not landed. Land that first.");
});

test("undo is refused while another run may write the same files", async () => {
  const box = await project({
    parent: [
      delegate(worker("a")),
      inBackground(worker("b")),
      async (request) => {
        await until(() => box.model.of("b").length > 0);
        return onRun("undo")(request);
      },
      ({ results }) => runsTool("stop", idsIn(results[1])[0]),
    ],
    a: [write("src/x", "x")],
    b: [{ stall: true }],
  });
  const { results } = await box.pi();
  expect(results[2]).toMatch(/Run \w+ may be writing the same files/);
  expect(box.has("src/x")).toBe(true);
});

test("what the parent writes during a child's command is not the child's, nor the reverse for a lead", async () => {
  const waitFor = (file) => bash(`touch src/started; until test -e ${file}; do sleep 0.05; done`);
  const box = await project({
    parent: [
      inBackground(worker("a")),
      () => until(() => box.has("src/started")).then(() => write("src/parents", "x")),
      runsTool("wait"),
      onRun("undo"),
      "ok",
      inBackground(worker("b", { allowed_paths: ["other"] })),
      waitFor("other/childs"),
    ],
    a: [waitFor("src/parents")],
    b: [() => until(() => box.has("src/started")).then(() => write("other/childs", "x"))],
  });
  expect((await box.pi()).results[2]).toContain("changed: A src/started (");
  await box.pi({ args: ["--delegate-agent", "worker"] });
  await box.cli(["runs", "undo", box.records().find(({ topLevel }) => topLevel).id]);
  expect(box.git("status", "--short")).toBe("?? other/childs\n?? src/parents");
});
