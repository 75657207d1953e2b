import { relative } from "node:path";
import { policyOf } from "../cards/resolve.ts";
import { canWrite, enabledAgents } from "../cards/roster.ts";
import { agentKey, type Card } from "../cards/schema.ts";
import { type JsonSchema, jsonSchema } from "../config/json-schema.ts";
import { noWiderThan } from "../config/policy.ts";
import { Problem } from "../config/problem.ts";
import type { Project } from "../config/project.ts";
import type { Policy } from "../config/sections.ts";
import { isBuiltIn } from "../config/tool-names.ts";
import { protectedName } from "../gates/path-gate.ts";
import { sandboxTrouble } from "../gates/sandbox.ts";
import { parseScope, Scope } from "../gates/scope.ts";
import { grantTools } from "../gates/tools.ts";
import { absolute, entryAt, realPath } from "../os/paths.ts";
import { type Catalog, type ModelInfo, modelKey } from "../routing/catalog.ts";
import type { ThinkingLevel } from "../routing/classes.ts";
import { type Route, route } from "../routing/route.ts";
import type { Grants, RunRecord } from "../runs/record.ts";
import { blocked } from "../runs/status.ts";
import { nearest } from "../text/nearest.ts";
import { literal } from "../text/plain.ts";
import type { Call, StartOptions } from "./call.ts";
import type { Run } from "./run.ts";
import type { Task } from "./task.ts";

const MAX_DIAGNOSTICS = 3;
const FIX_FILE = "The user must fix that file.";

/** What a run may do, settled before any model is called. */
export interface Plan {
  card: Card;
  task: Task;
  policy: Policy;
  tools: string[];
  scope: Scope;
  /** Where its changes are looked for: the scope, or the whole repo if bash is unconfined. */
  watched: Scope;
  readPaths: string[];
  chain: Route["chain"];
  thinking: ThinkingLevel | undefined;
  output: JsonSchema | undefined;
  /** The parent's conversation, for `fork`. */
  history: unknown[] | undefined;
}

/** Throws a `Stop` for anything that can be known to be wrong without calling a model. */
export function preflight(run: Run, call: Call, options: StartOptions): Plan {
  if (options.refusal) throw options.refusal;
  const { host, project, background } = call.options;
  const { task } = run.record;
  const earlier = options.resume?.grants;

  const card = options.card ?? findCard(task.agent, project);
  run.record.agent = card.name;
  const refusal = orBlocked("broken_card", FIX_FILE, () => call.options.refuse?.(card, task));
  if (refusal) throw refusal;

  const resolved = orBlocked("broken_card", FIX_FILE, () => policyOf(card, project));
  const policy = earlier ? noWiderThan(resolved.policy, earlier.policy) : resolved.policy;
  for (const { origin, asks } of resolved.widenings.filter(({ granted }) => !granted)) {
    run.note(`it ran without ${asks}: ${origin.file} is not trusted. The user can run \`pi-delegate trust\``);
  }

  // Whether the child's own extensions bring a tool is known only once they are loaded.
  const mayBring =
    policy.extensions.length > 0
      ? (card.tools ?? []).filter((tool) => /^\w[\w.-]*$/.test(tool) && !isBuiltIn(tool))
      : [];
  const grant = grantTools({
    wanted: card.tools,
    available: [...host.tools, ...mayBring],
    mayUseExtensions: project.trust.covers(card.origin),
    permissions: policy.permissions,
    ownServers: Object.keys(policy.mcp_servers),
  });
  const tools = grant.tools.filter(
    (tool) => (earlier?.tools.includes(tool) ?? true) && (background || tool !== "ask_parent"),
  );
  // What became of the tools that are not built in is known by now, and is among the grant's notes.
  const diagnostics = card.diagnostics
    .filter((text) => !text.startsWith("tools: not built in"))
    .slice(0, MAX_DIAGNOSTICS);
  const scope = earlier ? new Scope(earlier.scope) : scopeOf(run, canWrite(tools), project, policy);
  const routed = options.resume
    ? sameRoute(options.resume, call.catalog)
    : route({ task: task.model, card }, call.catalog);
  if (!routed.ok) throw blocked("model_unavailable", routed.reason, routed.next);
  for (const note of [...diagnostics.map((text) => `its card: ${text}`), ...grant.notes, ...routed.notes])
    run.note(note);

  if (task.verify && !host.tools.includes("bash")) {
    throw blocked(
      "verify_unavailable",
      "the user has switched bash off, so `verify` cannot run",
      "Leave `verify` out.",
    );
  }
  if (task.fork && !host.conversation)
    throw blocked("no_conversation", "there is no conversation to fork", "Leave `fork` out.");
  const runsUnconfined = !policy.shell.sandbox && (tools.includes("bash") || task.verify !== undefined);
  return {
    card,
    task,
    policy,
    tools,
    scope,
    watched: runsUnconfined ? Scope.EVERYTHING : scope,
    readPaths: earlier?.readPaths ?? (task.read_paths ?? []).map((path) => readPath(path, project.places.cwd)),
    chain: routed.chain,
    thinking: earlier?.thinking ?? card.thinking ?? host.models.parentThinking,
    output: earlier?.output ?? (task.output ? outputOf(task.output) : card.output),
    history: task.fork ? host.conversation?.() : undefined,
  };
}

/** Where no sandbox can start, the child gets no bash. Completes the record of what was granted. */
export async function withSandbox(plan: Plan, run: Run, call: Call): Promise<Plan> {
  const { places } = call.options.project;
  const { task, policy, scope } = plan;
  run.record.model = modelKey(plan.chain[0]);
  if (!scope.isEmpty) run.record.scope = scope.describe(relative(places.repo, places.cwd));

  const needed = policy.shell.sandbox && (plan.tools.includes("bash") || task.verify !== undefined);
  const trouble = needed ? await sandboxTrouble(places) : undefined;
  const remedy = `The user can fix that (${trouble?.remedy}), or opt out with \`shell: { sandbox: off }\``;
  if (trouble && task.verify)
    throw blocked("sandbox_unavailable", `\`verify\` cannot run: ${trouble.cause}`, `${remedy}.`);
  if (trouble) run.note(`it had no bash: ${trouble.cause}. ${remedy}`);
  const tools = plan.tools.filter((tool) => !trouble || tool !== "bash");

  const { readPaths, thinking, output } = plan;
  const grants: Grants = {
    tools,
    scope: scope.entries,
    readPaths,
    policy,
    models: plan.chain.map(modelKey),
    thinking,
    output,
  };
  run.record.grants = grants;
  return { ...plan, tools };
}

function findCard(wanted: string | undefined, { discovery, settings, flavour }: Project): Card {
  const names = (): string[] => enabledAgents(discovery).map((card) => card.name);
  const name = wanted ?? settings.defaultAgent;
  if (name === undefined)
    throw blocked(
      "unknown_agent",
      "the task names no agent",
      `Set \`agent\`, such as ${names().slice(0, 5).join(", ")}.`,
    );
  const broken = discovery.broken.get(agentKey(name));
  if (broken)
    throw blocked("broken_card", broken.message, "The user must fix that file; no other card stands in for it.");
  const card = discovery.agents.get(agentKey(name));
  if (card?.enabled) return card;
  const near = nearest(name, names())
    .map((other) => literal(other))
    .join(", ");
  if (flavour?.outsiders.has(agentKey(name)))
    throw blocked(
      "outside_flavour",
      `${literal(name)} is not in the flavour ${flavour.name}`,
      `Choose one that is, such as ${near}.`,
    );
  if (!card) throw blocked("unknown_agent", `there is no agent ${literal(name)}`, `The nearest names are ${near}.`);
  const next = `Choose another, such as ${near}. The user can run \`pi-delegate agents enable\`.`;
  throw blocked("agent_disabled", `${literal(card.name)} is disabled`, next);
}

function scopeOf(run: Run, writes: boolean, { places }: Project, policy: Policy): Scope {
  if (writes && run.record.topLevel) return Scope.EVERYTHING;
  const paths = run.record.task.allowed_paths ?? [];
  const next =
    'Set allowed_paths to the files, folders or globs that it may change, such as ["src"]; "." is the whole repo.';
  const scope = orBlocked("invalid_scope", next, () => parseScope(paths, places.cwd, places.repo));
  if (!writes) {
    if (!scope.isEmpty) run.note("allowed_paths was ignored: this agent has neither edit nor write");
    return new Scope([]);
  }
  // It has somewhere to write, and nothing of the repo.
  if (scope.isEmpty && policy.workspace.enabled) return scope;
  if (scope.isEmpty) throw blocked("missing_scope", "an agent that can edit or write needs allowed_paths", next);
  const closed = scope.entries.map(({ base }) => protectedName(base, policy.fs));
  if (closed.every(Boolean)) {
    throw blocked("invalid_scope", `the scope lies in ${closed[0]}, which is protected`, "Make that change yourself.");
  }
  return scope;
}

function readPath(path: string, cwd: string): string {
  const real = realPath(absolute(path, cwd));
  if (!entryAt(real))
    throw blocked("invalid_read_path", `read_paths names ${literal(path)}, which does not exist`, "Correct the path.");
  return real;
}

function outputOf(schema: JsonSchema): JsonSchema {
  const [issue] = jsonSchema.safeParse(schema).error?.issues ?? [];
  if (issue)
    throw blocked("invalid_output", `${["output", ...issue.path].join(".")}: ${issue.message}`, "Correct the schema.");
  return schema;
}

/** A resumed run stays on the model that it ended on, as long as that may still be used. */
function sameRoute({ model = "", grants }: RunRecord, catalog: Catalog): ReturnType<typeof route> {
  const parent = catalog.checkParent().model;
  const usable = (key: string): ModelInfo[] =>
    [parent && modelKey(parent) === key ? parent : catalog.check(key).model].filter((found) => found !== undefined);
  const [first, ...rest] = [...new Set([model, ...(grants?.models ?? [])])].flatMap(usable);
  if (!first) return route({ task: model }, catalog);
  return {
    ok: true,
    chain: [first, ...rest],
    via: "task",
    notes: modelKey(first) === model ? [] : [`${model} can no longer be used`],
  };
}

function orBlocked<Value>(code: string, next: string, action: () => Value): Value {
  try {
    return action();
  } catch (error) {
    throw error instanceof Problem ? blocked(code, error.message, next) : error;
  }
}
