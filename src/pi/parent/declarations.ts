import type { ToolDefinition } from "@earendil-works/pi-coding-agent";
import { withoutUnset } from "../../dispatch/unset.ts";
import type { ThinkingLevel } from "../../routing/classes.ts";
import { isRecord } from "../../text/json.ts";

export const RESULTS_MESSAGE = "delegate-results";
export const SEAT_ENTRY = "delegate-seat";
export const AGENT_FLAG = "delegate-agent";
export const FLAVOUR_FLAG = "flavour";
/** How `pi-delegate chat` tells pi whose memory to use. */
export const USER_VARIABLE = "PI_DELEGATE_USER";

/** Stored in a thread that an agent leads. */
export interface Choice {
  agent?: string | undefined;
  flavour?: string | undefined;
  /** What plain pi had before any agent led, to go back to. */
  plain?: { tools: string[]; model: [provider: string, id: string] | undefined; thinking: ThinkingLevel };
}

export const ACTIONS = ["agents", "list", "show", "wait", "steer", "resume", "stop", "land", "undo"] as const;

export interface DelegateArgs {
  tasks?: unknown[];
  workflow?: string;
  input?: string;
  background?: boolean;
}

export interface RunsArgs {
  action: (typeof ACTIONS)[number];
  id?: string;
  text?: string;
}

type Declaration = Pick<
  ToolDefinition,
  "name" | "label" | "description" | "parameters" | "outputSchema" | "prepareArguments"
>;

// Every word here is paid for on each of the parent's requests. What is seldom needed is in errors and in the skill.
const string = (description?: string): object => ({ type: "string", description });
const strings = (description?: string): object => ({ type: "array", items: string(), description });
const flag = (description?: string): object => ({ type: "boolean", description });
const schema = (value: object): ToolDefinition["parameters"] => JSON.parse(JSON.stringify(value));

const RUN_FIELDS = {
  id: string(),
  task_id: string(),
  agent: string(),
  status: string("done, blocked, rejected, failed, limit, aborted, interrupted, skipped; or queued, running, waiting"),
  cause: { type: "object", properties: { code: string(), message: string(), next: string() } },
  verified: flag(),
  no_ship: flag(),
  unchanged: flag(),
  verdict: string("partial, not_done or fail"),
  files: { type: "array", items: { type: "object", properties: { path: string(), kind: string() } } },
  landing: string("landed, unlanded, discarded or superseded, if it changed files"),
  warnings: strings(),
  words: string("What the child said"),
  report: { description: "The child's report, in its output schema" },
};
const outputSchema = schema({
  type: "object",
  properties: { text: string(), runs: { type: "array", items: { type: "object", properties: RUN_FIELDS } } },
});

export const DELEGATE: Declaration = {
  name: "delegate",
  label: "delegate",
  description:
    "Give tasks to child agents; they run in parallel, each in a private view, and see only their task. Finished work is merged in. Results list observed facts, then the child's own claims after >.",
  parameters: schema({
    type: "object",
    properties: {
      tasks: {
        type: "array",
        items: {
          type: "object",
          properties: {
            agent: string(),
            task: string(),
            allowed_paths: strings("Relative files, folders or globs it may write; required for writers"),
            read_paths: strings("Folders outside the repo"),
            verify: string("Command run afterwards; must exit 0"),
            id: string(),
            after: strings("Ids to wait for; it gets their results"),
            model: string("cheap, balanced, capable or provider/id"),
            output: { type: "object", description: "JSON Schema of its report" },
            worktree: flag("Hold its work until you land it"),
            fork: flag("Give it this conversation"),
          },
        },
      },
      workflow: string("A saved workflow to run on input, instead of tasks"),
      input: string(),
      background: flag("Return now; results arrive by themselves"),
    },
  }),
  outputSchema,
  prepareArguments: prepareDelegate,
};

export const DELEGATE_RUNS: Declaration = {
  name: "delegate_runs",
  label: "delegate runs",
  description: "Act on a delegated run by id. text: the message for steer or resume, or a search for agents.",
  parameters: schema({
    type: "object",
    properties: { action: { type: "string", enum: ACTIONS }, id: string(), text: string() },
    required: ["action"],
  }),
  outputSchema,
  prepareArguments: (args) => (isRecord(args) ? withoutUnset(args) : {}),
};

/** Takes the shapes that models really send: unset fields filled in, one bare task, JSON inside a string. */
function prepareDelegate(args: unknown): DelegateArgs {
  const { background, workflow, input, tasks, ...bare } = isRecord(args) ? withoutUnset(args) : {};
  const listed = unpacked(tasks ?? ("task" in bare ? bare : []));
  const prepared = (Array.isArray(listed) ? listed : [listed]).map((task) => {
    // Fields beside the list are meant for its tasks; dropping a `verify` there would pass for success.
    const fields = isRecord(task) ? { ...bare, ...withoutUnset(task) } : { ...bare, task };
    return Object.fromEntries(
      Object.entries(fields).map(([name, value]) => [
        name,
        LISTS.has(name) ? [unpacked(value)].flat() : name === "output" ? unpacked(value) : value,
      ]),
    );
  });
  return withoutUnset({
    background,
    workflow,
    input: typeof input === "object" ? JSON.stringify(input) : input,
    tasks: prepared,
  });
}

const LISTS = new Set(["allowed_paths", "read_paths", "after"]);

function unpacked(value: unknown): unknown {
  try {
    return typeof value === "string" && /^\s*[[{]/.test(value) ? JSON.parse(value) : value;
  } catch {
    return value;
  }
}
