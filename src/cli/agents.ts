import { type Command, Option } from "commander";
import { onDemand, subcommand } from "./declare.ts";

const view = onDemand(() => import("./actions/agents.ts"));
const edit = onDemand(() => import("./actions/agent-edits.ts"));

export function addAgentsCommand(program: Command): void {
  const agents = program.command("agents").description("list, check and edit agents");
  const editing = (usage: string, description: string): Command =>
    subcommand(agents, usage, description)
      .addOption(new Option("--user", "write to your own files").conflicts("project"))
      .option("--project", "write to the project's files");

  subcommand(agents, "list", "list every agent", true)
    .option("--flavour <name>", "those of a flavour")
    .action(view("list"));
  subcommand(agents, "show <name>", "show each effective value and the file it came from")
    .option("--flavour <name>", "under a flavour's policies")
    .action(view("show"));
  subcommand(agents, "search <words...>", "find agents by name and description").action(view("search"));
  subcommand(agents, "lint", "check cards and settings; exits 1 on an error")
    .option("--strict", "exit 1 on a warning too")
    .action(view("lint"));
  editing("add <name>", "create an agent, in the project by default")
    .option("--template <agent>", "start from a copy of this agent")
    .option("--description <text>", "when the parent should choose it")
    .action(edit("add"));
  subcommand(agents, "remove <name>", "delete an agent's files, unless something refers to it").action(edit("remove"));
  editing("enable <name>", "let an agent run again").action(edit("enable"));
  editing("disable <name>", "hide an agent and refuse its tasks").action(edit("disable"));
  editing("set-model <name> <model>", "set provider/id or a class; `none` clears it").action(edit("chooseModel"));
  editing("set-default <name>", "choose the agent of tasks that name none").action(edit("chooseDefault"));
}
