import type { JsonSchema } from "../config/json-schema.ts";
import type { OwnTool } from "../dispatch/host.ts";
import type { Job } from "../dispatch/life.ts";
import type { Meter } from "../dispatch/meter.ts";
import { FEATURES } from "./features/all.ts";
import type { Workbench } from "./workbench.ts";

export interface Words {
  answer: string;
  report: unknown;
}

/** What one feature adds to a child. The two checks may rewrite what they are given, or throw a `Stop`. */
export interface Addition {
  tools?: OwnTool[];
  /** Follows the card's text in the system prompt. */
  prompt?: string | undefined;
  /** The schema of its report, unless the card or the task has one. */
  output?: JsonSchema | undefined;
  /** More limits on what it spends. */
  meters?: Meter[];
  onInput?(text: string): string;
  onOutput?(words: Words): Words;
  close?(): void | Promise<void>;
}

/** Gives nothing unless the card or the task asks for the feature. */
export type Feature = (job: Job, bench: Workbench) => Addition | undefined | Promise<Addition | undefined>;

export interface Kit extends AsyncDisposable {
  tools: OwnTool[];
  prompts: string[];
  output: JsonSchema | undefined;
  meters: Meter[];
  onInput(text: string): string;
  onOutput(words: Words): Words;
}

export async function equip(job: Job, bench: Workbench): Promise<Kit> {
  const additions: Addition[] = [];
  const close = async (): Promise<void> => {
    for (const addition of additions.toReversed()) await addition.close?.();
  };
  try {
    for (const feature of [...FEATURES, ...(job.options.features ?? [])]) {
      const addition = await feature(job, bench);
      if (addition) additions.push(addition);
    }
  } catch (error) {
    await close();
    throw error;
  }
  return {
    tools: additions.flatMap(({ tools = [] }) => tools),
    prompts: additions.flatMap(({ prompt }) => prompt || []),
    output: job.plan.output ?? additions.find(({ output }) => output)?.output,
    meters: additions.flatMap(({ meters = [] }) => meters),
    onInput: (text) => additions.reduce((passed, addition) => addition.onInput?.(passed) ?? passed, text),
    onOutput: (words) => additions.reduce((passed, addition) => addition.onOutput?.(passed) ?? passed, words),
    [Symbol.asyncDispose]: close,
  };
}
