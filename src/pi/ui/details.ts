import type { Run } from "../../dispatch/run.ts";
import type { Evidence } from "../../evidence/evidence.ts";
import { type Tone, toneOf } from "../../evidence/facts.ts";
import { elapsed, type RunRecord, saidNoShip, verdictOf } from "../../runs/record.ts";
import { isLive, type Status, THINKING } from "../../runs/status.ts";
import { spendOf } from "../../runs/usage.ts";

const MAX_ROWS = 10;

/** One run in one line. */
export interface Row extends Pick<Evidence, "agent" | "status" | "model" | "tokens" | "cost_usd" | "time_ms"> {
  tone: Tone;
  activity: string;
}

/** The rows most worth seeing, and totals for all; so its size does not grow with the number of children. */
export interface Progress {
  rows: Row[];
  counts: Partial<Record<Status, number>>;
  tokens: number;
  cost_usd: number;
}

/** What the terminal draws a result or a message from. pi stores it in the session. */
export interface Details {
  runs?: Evidence[];
  text?: string;
  progress?: Progress;
}

export function detailsOf(runs: Evidence[], text: string): Details {
  return { runs: runs.map((run) => ({ ...run, report: undefined })), text };
}

export function rowOf(record: RunRecord, activity: string): Row {
  const { tokens, cost } = spendOf(Object.values(record.usage));
  const { agent, status, model, verify } = record;
  const tone = toneOf({ status, verify, no_ship: saidNoShip(record), verdict: verdictOf(record) });
  return { agent, status, tone, model, activity, tokens, cost_usd: cost, time_ms: elapsed(record) };
}

export function doing({ activity, lastCall }: Run): string {
  return (activity === THINKING && lastCall) || activity;
}

export function countStatuses(runs: { status: Status }[]): Progress["counts"] {
  return Object.fromEntries(
    [...Map.groupBy(runs, ({ status }) => status)].map(([status, members]) => [status, members.length]),
  );
}

export function progressOf(runs: Run[], maxRows: number = MAX_ROWS): Progress {
  const rank = ({ record: { status } }: Run): number =>
    status === "queued" ? 2 : isLive(status) ? 0 : status === "done" ? 3 : 1;
  const shown = new Set(runs.toSorted((a, b) => rank(a) - rank(b)).slice(0, maxRows));
  const { tokens, cost } = spendOf(runs.flatMap(({ record }) => (record.partOf ? [] : Object.values(record.usage))));
  return {
    rows: runs
      .filter((run) => shown.has(run))
      .map((run) => rowOf(run.record, doing(run) || (run.record.cause?.message ?? run.record.status))),
    counts: countStatuses(runs.map(({ record }) => record)),
    tokens,
    cost_usd: cost,
  };
}
