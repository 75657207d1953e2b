import { Problem } from "../config/problem.ts";
import type { RunRecord } from "../runs/record.ts";
import { blocked, isLive, type Stop } from "../runs/status.ts";
import { literals } from "../text/figures.ts";
import { isRecord } from "../text/json.ts";
import { literal, messageOf } from "../text/plain.ts";
import type { Call } from "./call.ts";
import { inOrder } from "./graph.ts";
import type { Run } from "./run.ts";
import { MAX_TASKS, parseTask, type Task } from "./task.ts";

interface Node {
  task: Task;
  refusal?: Stop | undefined;
  run?: Run;
}

/** Starts a list of tasks as a graph. Gives their runs in the order of the list; a bad task blocks only itself. */
export function schedule(call: Call, inputs: readonly unknown[]): Run[] {
  if (inputs.length === 0) throw new Problem("Give at least one task: { tasks: [{ agent, task }] }.");
  if (inputs.length > MAX_TASKS) throw new Problem(`One call takes at most ${MAX_TASKS} tasks. Split the list.`);
  const nodes = inputs.map(toNode);
  const byId = Map.groupBy(nodes, ({ task }) => task.id);
  const { order, stuck } = inOrder(nodes, ({ task }) => task.after?.flatMap((id) => byId.get(id) ?? []) ?? []);

  const cycle = literals(
    stuck.flatMap(({ task }) => task.id ?? []),
    10,
  );
  for (const node of stuck) {
    node.refusal ??= blocked("cycle", `\`after\` goes round in a cycle among ${cycle}`, "Remove one of those links.");
  }
  for (const node of [...order, ...stuck]) {
    const { id, after = [] } = node.task;
    if (id !== undefined && byId.get(id)?.length !== 1) {
      node.refusal ??= blocked("duplicate_id", `several tasks have the id ${literal(id)}`, "Give each its own id.");
    }
    const [predecessors, given]: [Promise<RunRecord>[], RunRecord[]] = [[], []];
    for (const name of node.refusal ? [] : new Set(after)) {
      const found = byId.get(name)?.[0]?.run?.ended ?? earlierRun(call, name);
      if (!found) node.refusal ??= unknownPredecessor(name);
      else if (found instanceof Promise) predecessors.push(found);
      else given.push(found);
    }
    node.run = call.start(node.task, { after: predecessors, given, refusal: node.refusal });
  }
  return nodes.flatMap(({ run }) => run ?? []);
}

function toNode(input: unknown): Node {
  try {
    return { task: parseTask(input) };
  } catch (error) {
    // Its id still counts, so that what comes after it is skipped.
    const text = (field: string): string | undefined =>
      (isRecord(input) && typeof input[field] === "string" && input[field].slice(0, 200)) || undefined;
    return {
      task: { agent: text("agent"), id: text("id"), task: text("task") ?? "" },
      refusal: blocked("invalid_task", messageOf(error), "Correct the task and delegate it again."),
    };
  }
}

/** Whoever names a run that has ended knows how it ended, so its record is passed on whatever its status. */
function earlierRun({ engine, options: { session } }: Call, name: string): Promise<RunRecord> | RunRecord | undefined {
  const record = engine.find(name, session?.id);
  if (!record || record.topLevel) return undefined;
  return engine.live.get(record.id)?.ended ?? (isLive(record.status) ? undefined : record);
}

function unknownPredecessor(name: string): Stop {
  const message = `\`after\` names ${literal(name)}, which is neither a task of this call nor a run that can be waited for`;
  return blocked(
    "unknown_predecessor",
    message,
    "Give the earlier task that `id`, or name an earlier run by its run id.",
  );
}
