import type { Call } from "../../dispatch/call.ts";
import type { Run } from "../../dispatch/run.ts";
import type { Stop } from "../../runs/status.ts";
import type { Workflow } from "../file/load.ts";
import type { Retry } from "../file/schema.ts";
import type { Budget } from "./budget.ts";
import type { WorkflowJournal } from "./journal.ts";
import type { Members } from "./members.ts";
import type { Facts, Scope, Trace } from "./scope.ts";

/** What all steps of one run share. */
export interface Stage {
  run: Run;
  call: Call;
  journal: WorkflowJournal;
  members: Members;
}

/** Where a piece of work stands in its workflow. */
export interface Step extends Stage {
  workflow: Workflow;
  /** The same on every walk of the graph, such as `check#2/review/`. */
  key: string;
  scope: Scope;
  /** What its predecessors gave it, or else the user. */
  input: string;
  /** The ids of those predecessors. */
  from: string[];
  retry: Retry | undefined;
  /** Its workflow's, and those of the workflows around it. */
  budgets: Budget[];
  /** Its reason is a `Stop`. */
  signal: AbortSignal;
}

/** What one go at a piece of work gave. */
export interface Product extends Pick<Facts, "output" | "failed" | "agents"> {
  /** For the next node, if that is not the output. */
  text?: string | undefined;
  noShip?: boolean | undefined;
  runs?: string[];
  inner?: Trace;
  stop?: Stop | undefined;
}

export const labelOf = ({ key }: Pick<Step, "key">): string => key.slice(0, -1);

/** One objection is enough. */
export function verdictOf(parts: Pick<Product, "noShip">[]): boolean | undefined {
  return parts.some(({ noShip }) => noShip) || parts.find(({ noShip }) => noShip === false)?.noShip;
}
