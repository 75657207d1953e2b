import type { Command } from "commander";
import { onDemand, subcommand } from "./declare.ts";

export function addChatCommand(program: Command): void {
  subcommand(program, "chat [pi-arguments...]", "launch pi as one agent, in a flavour; with --json, only print how")
    .option("--flavour <name>", "`none` for no flavour; by default the last one used")
    .option("--agent <name>", "who leads the session")
    .option("--user <name>", "whose memory and threads; the OS user by default")
    .addHelpText("after", "\nWhat follows -- goes to pi, such as: pi-delegate chat -- -c")
    .action(onDemand(() => import("./actions/chat.ts"))("chat"));
}
