import { type Command, InvalidArgumentError, Option } from "commander";
import type { MemoryFlags } from "./actions/memory.ts";
import { onDemand, subcommand } from "./declare.ts";

const action = onDemand(() => import("./actions/memory.ts"));

function positive(value: string): number {
  if (!/^[1-9]\d{0,8}$/.test(value)) throw new InvalidArgumentError("Expected a whole number above 0.");
  return Number(value);
}

export function addMemoryCommand(program: Command): void {
  const memory = program.command("memory").description("see, search and delete what agents remember");
  const selecting = (usage: string, description: string, isDefault = false): Command =>
    subcommand(memory, usage, description, isDefault)
      .option("--user <name>", "whose memory (default: the OS user)")
      .addOption(new Option("--agent <name>", "only this agent's").conflicts("flavour"))
      .option("--flavour <name>", "only this flavour's")
      .option("--all-projects", "in every project, not just this one");

  selecting("list", "show the newest facts of each store, and its file", true)
    .option("--limit <count>", "facts for each store", positive, 50)
    .action(action("list"));
  selecting("search <words...>", "find facts, best first; exits 1 if there are none")
    .option("--limit <count>", "facts in all", positive, 20)
    .action(action("search"));
  selecting("forget [ids...]", "delete facts; exits 1 if one was not found")
    .option("--all", "delete every fact of --agent or --flavour")
    .action((ids: string[], flags: MemoryFlags & { all?: boolean }, command: Command) => {
      if (ids.length > 0 === Boolean(flags.all)) command.error("error: give either the ids of facts or --all");
      if (flags.all && !flags.agent && !flags.flavour) command.error("error: --all needs --agent or --flavour");
      return action("forget")(flags.all ? "all" : ids, flags);
    });
  selecting("export", "print every fact as Markdown, oldest first").action(action("exportAll"));
}
