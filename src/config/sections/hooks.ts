import * as z from "zod";
import { oneOrMany, orShort, seconds, section, strict, words } from "../shapes.ts";
import { translateTool } from "../tool-names.ts";

const hook = orShort(
  { type: "string" },
  (value) => (typeof value === "string" ? { command: value } : value),
  strict({
    command: z.string().min(1).describe("A bash command, run outside the sandbox with the event as JSON on stdin."),
    tools: words
      .transform((names) => names.flatMap((name) => [name, ...(translateTool(name) ?? [])]))
      .transform((names) => [...new Set(names)])
      .optional()
      .describe("Run only for these tools; `*` is a wildcard. All tools by default."),
    timeout_s: seconds.optional().describe("A hook that takes longer has failed. 30 by default."),
  }),
);
const list = oneOrMany(hook);

export type Hook = z.output<typeof hook>;

export const hookShape = {
  start: list.describe("Before the first request."),
  before_tool: list.describe("Before each tool call; a failure refuses the call."),
  after_tool: list.describe("After each tool call."),
  end: list.describe("When the child has ended."),
};

export const hooks = section(hookShape).describe("Commands run at points of a run. Every layer's hooks run.");
