import { join } from "node:path";
import { Journal } from "../changes/journal.ts";
import { land } from "../changes/land.ts";
import { createWorktree } from "../changes/worktree.ts";
import type { Job } from "../dispatch/life.ts";
import { PathGate } from "../gates/path-gate.ts";
import { makePrivateFolder } from "../os/files.ts";
import type { RunRecord } from "../runs/record.ts";
import { Stop } from "../runs/status.ts";
import { literals } from "../text/figures.ts";
import type { Workbench } from "./workbench.ts";

/** Copies the repo for the run, then adds the unlanded work that it builds on or continues. */
export async function prepareWorktree(job: Job, { gate, journal }: Workbench): Promise<void> {
  const { run, plan, call, options, earlier } = job;
  const { places } = call.options.project;
  const { store } = call.engine;
  run.doing("copying the repo");
  run.save();
  const inRepo = new PathGate({ places, root: places.repo, scope: plan.scope, readPaths: [], fs: plan.policy.fs });
  const secrets = new Set((await inRepo.inventory()).hidden);
  await createWorktree(
    places.repo,
    gate.root,
    (path) => secrets.has(path) || inRepo.secrets.inHiddenPlace(path),
    run.signal,
  );

  const bring = async ({ id }: RunRecord, into: Journal): Promise<void> => {
    const conflicts = await land(gate.root, new Journal(store.dirOf(id)), into, () => true);
    if (conflicts.length === 0) return;
    const message = `the unlanded work of ${id} conflicts with the repo in ${literals(conflicts, 10)}`;
    throw new Stop(
      "failed",
      "worktree_conflict",
      message,
      `Its patch is kept at ${store.fileOf(id, "patch")}. Delegate the task afresh.`,
    );
  };
  // Several unlanded predecessors are rival attempts, which it can only compare.
  const unlanded = earlier.filter(({ worktree }) => worktree === "unlanded");
  const lineage = unlanded.length === 1 ? unlanded.flatMap(({ basedOn = [], id }) => [...basedOn, id]) : [];
  const foundations = (options.resume?.basedOn ?? lineage)
    .flatMap((id) => store.read(id) ?? [])
    .filter(({ worktree }) => worktree === "unlanded");
  for (const record of foundations) {
    const notOurs = join(gate.root, "..", `base-${record.id}`);
    makePrivateFolder(notOurs);
    await bring(record, new Journal(notOurs));
    run.note(`its worktree started with the unlanded changes of ${record.id}; land that first`);
  }
  run.record.basedOn = foundations.map(({ id }) => id);

  const continued = options.resume && store.read(options.resume.id);
  if (continued?.worktree && continued.worktree !== "landed") await bring(continued, journal);
}
