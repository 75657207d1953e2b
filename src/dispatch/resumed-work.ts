import { Journal } from "../changes/journal.ts";
import { Objects } from "../changes/objects.ts";
import { yieldIfDue } from "../os/waiting.ts";
import { describeWork, workOf } from "../runs/work.ts";
import type { Job } from "./life.ts";

/** Makes the unlanded work of the run that is resumed this run's own. */
export async function takeOverWork({ run, call, options, plan }: Job): Promise<void> {
  const { store } = call.engine;
  if (!options.resume || plan.scope.isEmpty) return;
  run.requireStored();
  // It must not land, by hand or with another run, while it changes hands.
  using _lock = await call.engine.landingsOf(run.record.repo).lock(run.signal);
  const [resumed] = store.readable([options.resume.id]);
  const isGivenUp = resumed?.landing === "discarded" && !resumed.task.worktree;
  if (!resumed?.landing || resumed.landing === "landed" || isGivenUp) return;
  const { changes, objects } = workOf(resumed.id, store);
  const own = new Objects(store.dirOf(run.record.id));
  for (const state of changes.flatMap(({ before, after }) => [before, after])) {
    await yieldIfDue();
    await own.addFrom(objects, state);
  }
  new Journal(own.runDir).replace(changes);
  await describeWork(run.record, changes, store);
  run.record.held = resumed.held;
  // Only once the new record is stored is the old one no longer the only copy.
  store.save(run.record);
  if (resumed.landing === "unlanded")
    await call.engine
      .landingsOf(run.record.repo)
      .amend(resumed.id, [], { landing: "superseded", supersededBy: run.record.id });
}
