import * as z from "zod";
import type { JsonSchema } from "../config/json-schema.ts";
import { Problem } from "../config/problem.ts";
import { isRecord } from "../text/json.ts";
import { nearest } from "../text/nearest.ts";
import { literal } from "../text/plain.ts";
import { isUnset, withoutUnset } from "./unset.ts";

export interface Task {
  /** `default_agent` from the settings, if absent. */
  agent?: string | undefined;
  task: string;
  /** Files, folders or globs that it may write. Needed by any agent with edit or write. */
  allowed_paths?: string[] | undefined;
  /** Folders outside the repo that it may read. */
  read_paths?: string[] | undefined;
  /** A command that we run once the child has ended. */
  verify?: string | undefined;
  id?: string | undefined;
  /** Ids of tasks in the same call, or of earlier runs. */
  after?: string[] | undefined;
  /** A class or `provider/id`. */
  model?: string | undefined;
  output?: JsonSchema | undefined;
  worktree?: boolean | undefined;
  fork?: boolean | undefined;
}

export const MAX_TASKS = 2000;
const MAX_TASK_LENGTH = 1_000_000;

const name = z.union([z.string().trim().max(200), z.number().transform(String)], "expected a short string");
const listOf = <Item extends z.ZodType>(item: Item) =>
  z.preprocess((value) => (Array.isArray(value) ? value : [value]).filter((one) => !isUnset(one)), z.array(item));

const shape = {
  agent: name,
  task: z.string("say what to do").max(MAX_TASK_LENGTH),
  allowed_paths: listOf(z.string()),
  read_paths: listOf(z.string()),
  verify: z.string(),
  id: name,
  after: listOf(name),
  model: name,
  output: z.record(z.string(), z.unknown()),
  worktree: z.boolean(),
  fork: z.boolean(),
};
const taskSchema = z.strictObject(shape).partial().required({ task: true });

/** A misspelt `verify` must not pass for a task that has none. */
export function parseTask(input: unknown): Task {
  const result = taskSchema.safeParse(isRecord(input) ? withoutUnset(input) : input);
  if (result.success) return result.data;
  const issue = result.error.issues[0] as z.core.$ZodIssue;
  if (issue.path[0] === "task" && issue.code === "invalid_type") throw new Problem("`task` must say what to do");
  if (issue.code !== "unrecognized_keys") throw new Problem(`${issue.path.join(".") || "task"}: ${issue.message}`);
  const [key = ""] = issue.keys;
  throw new Problem(
    `a task has no field ${literal(key)}; did you mean ${nearest(key, [...Object.keys(shape), "background", "workflow"], 1)}?`,
  );
}
