import type { Command } from "commander";
import { onDemand, subcommand } from "./declare.ts";

const action = onDemand(() => import("./actions/trust.ts"));

export function addTrustCommand(program: Command): void {
  const trust = program.command("trust").description("let project files run code or widen access");
  subcommand(trust, "grant [files...]", "show what each file asks for, and confirm", true)
    .option("-y, --yes", "agree without being asked")
    .action(action("grant"));
  subcommand(trust, "list", "list this project's files, and the calls that are always allowed").action(action("list"));
  subcommand(trust, "revoke [targets...]", "take back trust in a file, or an approval by its id")
    .option("--all", "everything in this project")
    .action(action("revoke"));
}
