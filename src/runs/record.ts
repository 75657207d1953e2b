import type { FileChange } from "../changes/summary.ts";
import type { JsonSchema } from "../config/json-schema.ts";
import type { Policy } from "../config/sections.ts";
import type { Task } from "../dispatch/task.ts";
import type { DeniedAction } from "../gates/denial.ts";
import type { ScopeEntry } from "../gates/scope.ts";
import type { Exit } from "../os/process.ts";
import type { ThinkingLevel } from "../routing/classes.ts";
import type { Fallback } from "../routing/failover.ts";
import type { Cause, Status } from "./status.ts";
import { RESUME, type Stop } from "./status.ts";
import type { Usage } from "./usage.ts";

export interface Command {
  command: string;
  /** Absent while it runs, and if pi died meanwhile. */
  exit?: Exit;
}

export interface Verification {
  command: string;
  exit: Exit;
  /** How often it has run. */
  attempts: number;
  /** The useful part of a failure's output. */
  output?: string | undefined;
}

/** What a run was allowed. A resumed run gets no more. */
export interface Grants {
  tools: string[];
  scope: ScopeEntry[];
  readPaths: string[];
  policy: Policy;
  /** The model that it started on, then its fallbacks. */
  models: string[];
  thinking?: ThinkingLevel | undefined;
  output?: JsonSchema | undefined;
}

/** `superseded`: a resumed run carries the work on. */
export type WorktreeState = "unlanded" | "landed" | "discarded" | "superseded";

/** Everything that is known of a run; stored as the last line of `run.jsonl`. */
export interface RunRecord {
  format: number;
  id: string;
  agent: string;
  task: Task;
  /** The pi session that asked, if any. */
  session?: string | undefined;
  background: boolean;
  /** It was an agent leading a main session. */
  topLevel?: boolean;
  repo: string;
  cwd: string;
  resumedFrom?: string | undefined;
  /** Set on the run that stands for a whole workflow: the name or file that was asked for. Its usage sums its members'. */
  workflow?: string | undefined;
  /** Of a workflow: the runs whose evidence is shown with its own. */
  members?: string[];
  /** The workflow run that started it, and that reports for it. */
  partOf?: string | undefined;
  /** The runs that it continues whose changes were still in the repo, oldest first. */
  carriesOn?: string[];
  /** Unlanded runs whose changes its worktree started with. */
  basedOn?: string[];
  /** Its temp folder, for as long as that exists. */
  scratch?: string | undefined;
  grants?: Grants;

  status: Status;
  cause?: Cause | undefined;
  createdAt: number;
  startedAt?: number;
  endedAt?: number;
  model?: string;
  fallbacks: Fallback[];
  turns: number;
  /** By `provider/id`. */
  usage: Record<string, Usage>;

  /** A writer's scope, in words. */
  scope?: string;
  files: FileChange[];
  lines?: { added: number; removed: number };
  worktree?: WorktreeState;
  undone?: boolean;
  commands: Command[];
  /** How often it called each tool that our path gate does not cover. */
  outsideCalls: Record<string, number>;
  denied: DeniedAction[];
  verify?: Verification;
  /** Reasons to doubt the result. */
  warnings: string[];
  /** Where the run differed from what was asked. */
  notes: string[];

  /** The child's own words. */
  answer: string;
  report?: unknown;
}

export function saidNoShip({ report }: RunRecord): boolean {
  return (report as { no_ship?: unknown } | null | undefined)?.no_ship === true;
}

export function elapsed({ startedAt, endedAt }: Pick<RunRecord, "startedAt" | "endedAt">): number {
  return startedAt === undefined ? 0 : (endedAt ?? Date.now()) - startedAt;
}

/** How the run ends. One that was stopped before it started has nothing to resume or undo. */
export function endingOf({ startedAt }: RunRecord, stop: Stop | undefined): Pick<RunRecord, "status" | "cause"> {
  if (!stop) return { status: "done", cause: undefined };
  const isTooEarly = startedAt === undefined && stop.why.next.startsWith(RESUME);
  return {
    status: stop.status,
    cause: isTooEarly ? { ...stop.why, next: "It had not started. Delegate it again." } : stop.why,
  };
}

export function addOnce(list: string[], item: string): void {
  if (!list.includes(item)) list.push(item);
}
