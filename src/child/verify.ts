import type { Merge } from "../changes/merge.ts";
import type { Policy } from "../config/sections.ts";
import type { Job } from "../dispatch/life.ts";
import { describeExit } from "../evidence/facts.ts";
import { replaceFile } from "../os/files.ts";
import type { RunRecord } from "../runs/record.ts";
import { literals } from "../text/figures.ts";
import { clip, plain } from "../text/plain.ts";
import { staleOutputs } from "../views/outputs.ts";
import type { InView, Workbench } from "./workbench.ts";

const USEFUL_BYTES = 6000;
const FAILURE = /\b(fail(ed|ure|ing)?|error|panic(ked)?|traceback|assert\w*|not ok)\b|[✖✗×]/i;

export interface Check {
  command: string;
  cwd: string;
}

/** The distinct checks of these runs. */
export function checksOf(records: RunRecord[]): Check[] {
  const checks = records.flatMap(({ task, cwd }) => (task.verify === undefined ? [] : { command: task.verify, cwd }));
  return [...new Map(checks.map((check) => [JSON.stringify(check), check])).values()];
}

/** Runs the checks in a fresh view of the repo plus `merge`. Gives what to tell the child if one fails. */
export async function verify(
  job: Job,
  bench: Workbench,
  { checks, merge, round, signal }: { checks: Check[]; merge: Merge; round: number; signal: AbortSignal },
): Promise<string | undefined> {
  const { run, plan, call } = job;
  const { work, shell, view } = bench.inView as InView;
  await work.show(merge, { isTracked: false });
  using _turn = sharesServices(plan.policy.shell, view.sandbox?.namespaces !== undefined)
    ? await run.mayWait((say) => call.engine.sharedChecks.lock(signal, () => say("waiting for another check")))
    : undefined;
  // A server that a check has started must not outlast its turn, whether the check passes or not.
  await using _processes = { [Symbol.asyncDispose]: () => view.stopProcesses() };
  for (const { command, cwd } of checks) {
    run.doing(`verify ${command}`);
    // Without pipefail, `npm test | tail` would always pass.
    const result = await shell.run(`set -o pipefail; ${command}`, {
      signal,
      cwd,
      timeoutS: plan.policy.limits.verify_timeout_s,
    });
    const { exit, output, obstacles, envAdvice } = result;
    signal.throwIfAborted();
    bench.noteObstacles("verify", result);
    run.record.verify = {
      command,
      exit,
      attempts: round,
      output: exit === 0 ? undefined : usefulPart(run.conceal(output)),
    };
    if (exit === 0) continue;
    replaceFile(call.engine.store.fileOf(run.record.id, "verify"), output);
    const advice = new Set([...obstacles.map((obstacle) => obstacle.advice), envAdvice]);
    return [
      `The check failed (${describeExit(exit)}): ${command}`,
      run.record.verify.output || "(no output)",
      ...advice,
    ]
      .filter(Boolean)
      .join("\n\n");
  }
  const changed = merge.edits.map(({ path }) => path);
  const stale = await staleOutputs(run.record.repo, view.tree, changed);
  if (stale.length > 0)
    run.warn(
      `verify did not rebuild ${literals(stale, 5)}, and may have used those outputs, which are older than the change`,
    );
  return undefined;
}

/** Whether two checks at once could meet at a port, a database or a folder. */
function sharesServices({ network, unix_sockets, writable }: Policy["shell"], hasOwnLoopback: boolean): boolean {
  const isOutside = (path: string): boolean => /^(\/|~|\.\.)/.test(path);
  return (
    !hasOwnLoopback || unix_sockets || network.some((host) => /:(?!(80|443)$)/.test(host)) || writable.some(isOutside)
  );
}

/** Test runners print the first failure anywhere, and the summary last. */
function usefulPart(output: string): string {
  const text = plain(output).trim();
  if (Buffer.byteLength(text) <= USEFUL_BYTES) return text;
  const lines = text.split("\n");
  const first = lines.findIndex(
    (line) => FAILURE.test(line) && !/^\s*(ok|pass|[✓✔])|(\.\.\. ok|PASSED.*)$/i.test(line),
  );
  const start = Math.max(0, first - 3);
  return (start > 0 ? "[…]\n" : "") + clip(lines.slice(start).join("\n"), USEFUL_BYTES);
}
