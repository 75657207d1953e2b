import { some } from "../../text/figures.ts";
import { isRecord } from "../../text/json.ts";
import type { Workflow } from "../file/load.ts";
import { textOf } from "../file/template.ts";
import { Budget } from "./budget.ts";
import { WorkflowMemory } from "./memory.ts";
import { Scope } from "./scope.ts";
import type { Product, Stage, Step } from "./step.ts";
import { walk } from "./walk.ts";

type Around = Stage & Pick<Step, "key" | "budgets" | "signal">;

/** Runs one workflow, the outermost or one inside another. It sees nothing of that other but `given`. */
export async function play(workflow: Workflow, given: Record<string, unknown>, around: Around): Promise<Product> {
  const { run, call, journal, members, key } = around;
  const { spec, reads } = workflow;
  const inputs = { ...spec.input, ...given };
  const usesMemory = reads.some(({ path }) => path[0] === "memory");
  const memory = usesMemory
    ? await journal.once(`memory ${key}`, () => new WorkflowMemory(workflow, call.options.project.places).read())
    : [];
  const scope = new Scope({ inputs, git: journal.get("git"), ...spec.state }, [
    { facts: {}, runs: [], writes: memory },
  ]);

  const halt = new AbortController();
  const budgets = Budget.allOf(workflow, {
    warn: (text) => run.warn(key ? `in ${workflow.name}, ${text}` : text),
    halt: (why) => halt.abort(why),
    spent: () => members.spentUnder(key),
  });
  const { inner, ...product } = await walk(workflow.nodes, {
    ...around,
    workflow,
    scope,
    input: textOf(inputs.message).trim(),
    from: [],
    retry: undefined,
    budgets: [...around.budgets, ...budgets],
    signal: AbortSignal.any([around.signal, halt.signal]),
  }).finally(() => budgets.map((budget) => budget[Symbol.dispose]()));

  const unrun = Object.entries(inner?.facts ?? {}).flatMap(([id, { status }]) =>
    status === "skipped" ? key + id : [],
  );
  if (unrun.length > 0 && budgets.some(({ isSkipping }) => isSkipping))
    run.warn(`with the budget used up, these nodes were skipped: ${some(unrun, 20)}`);
  else if (unrun.length > 0) run.note(`no edge fired for: ${some(unrun, 20)}`);

  const output = scope.after(inner ? [inner] : []).lookup(["output"]);
  const values = isRecord(output) ? Object.values(output) : [];
  return values.length === 0 ? product : { ...product, output, text: textOf(values.length > 1 ? output : values[0]) };
}
