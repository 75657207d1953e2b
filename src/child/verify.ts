import { summarise } from "../changes/summary.ts";
import type { Job } from "../dispatch/life.ts";
import { describeExit } from "../evidence/facts.ts";
import { replaceFile } from "../os/files.ts";
import { RESUME, Stop } from "../runs/status.ts";
import { count, literals } from "../text/figures.ts";
import { clip, plain } from "../text/plain.ts";
import type { Workbench } from "./workbench.ts";

const USEFUL_BYTES = 6000;
const FAILURE = /\b(fail(ed|ure|ing)?|error|panic(ked)?|traceback|assert\w*|not ok)\b|[✖✗×]/i;

/** Runs the task's check. Gives what to tell the child if it may try again; throws when it may not. */
export async function verify(job: Job, bench: Workbench): Promise<string | undefined> {
  const { run, plan, call } = job;
  const command = plan.task.verify;
  if (command === undefined) return undefined;
  const { exit, output, obstacles, envAdvice } = await bench.runVerify(command);
  run.signal.throwIfAborted();
  const attempts = (run.record.verify?.attempts ?? 0) + 1;
  run.record.verify = { command, exit, attempts, output: exit === 0 ? undefined : usefulPart(run.conceal(output)) };
  if (exit === 0) return undefined;

  replaceFile(call.engine.store.fileOf(run.record.id, "verify"), output);
  const others = othersWork(bench);
  if (attempts > plan.policy.limits.verify_rounds) {
    if (others) run.warn(`the failure may not be this child's: ${others}`);
    const message = `verify failed (${describeExit(exit)}) after ${count(attempts - 1, "repair round")}`;
    throw new Stop("rejected", "verify_failed", message, `Its changes are kept. ${RESUME}, or undo it.`);
  }
  return [
    `The check failed (${describeExit(exit)}): ${command}`,
    run.record.verify.output || "(no output)",
    ...new Set([...obstacles.map(({ advice }) => advice), envAdvice]),
    others && `It may not be your doing: ${others}.`,
    "Fix the cause, without weakening the check, and answer again. If you cannot, say why.",
  ]
    .filter(Boolean)
    .join("\n\n");
}

function othersWork(bench: Workbench): string {
  const changes = bench.siblings().flatMap(({ record, journal }) => {
    const paths = summarise(journal.netFiles()).map(({ path }) => path);
    return paths.length > 0 ? `${record.id} changed ${literals(paths, 5)}` : [];
  });
  return changes.length > 0 ? `beside it, run ${changes.slice(0, 5).join("; run ")}` : "";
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
