import { words } from "../shapes.ts";

export const subagents = words.describe(
  "Whom it may delegate to as the main session. Unset: agents with no more power than its own.",
);
