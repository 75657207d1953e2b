import * as z from "zod";
import { jsonSchema } from "../json-schema.ts";
import { listOf, orShort, section, strict } from "../shapes.ts";

export const ENTITIES = ["email", "phone", "ssn", "credit_card", "secret"] as const;

const named = <Name extends string, Config extends z.ZodType>(name: Name, about: string, config: Config) =>
  strict({ name: z.literal(name).describe(about), config: config.describe(`Options of \`${name}\`.`) });

const guardrail = z.discriminatedUnion(
  "name",
  [
    named("injection", "Looks for prompt injection in input and output.", section({}).optional()),
    named(
      "length",
      "Bounds the answer.",
      section({
        max_chars: z.int().positive().describe("4000 by default."),
        mode: z.enum(["truncate", "raise"]).describe("Cut a longer answer, or reject it."),
      }).optional(),
    ),
    named(
      "pii",
      "Looks for personal data and secrets.",
      section({
        entities: listOf(z.enum(ENTITIES)).describe("What to look for."),
        action: z.enum(["redact", "block", "flag"]).describe("What to do with a find."),
        replacement: z.string().describe("The text put in its place."),
      }).optional(),
    ),
    named("schema", "Checks the answer as JSON.", strict({ schema: jsonSchema.describe("JSON Schema, draft 7.") })),
    named(
      "cost_cap",
      "Bounds what the run spends.",
      section({
        max_usd: z.number().positive().describe("Cost in dollars."),
        max_tokens: z.int().positive().describe("Input, output and cache writes; cache reads are not counted."),
        action: z.enum(["abort", "warn"]).describe("What to do at the cap."),
      }),
    ),
  ],
  "expected injection, length, pii, schema or cost_cap",
);

export type Guardrail = z.output<typeof guardrail>;

export const guardrails = listOf(
  orShort(
    { enum: ["injection", "length", "pii"] },
    (value) => (typeof value === "string" ? { name: value } : value),
    guardrail,
  ),
).describe("Checks on input and output, each a name or `{ name, config }`.");
