import type { Command } from "commander";
import { type JsonFlag, print, subcommand } from "./output.ts";

export function addInitCommand(program: Command): void {
  subcommand(program, "init", "give the project a .pi/delegate.yaml, or its own copy of a flavour")
    .option("--flavour <name>", "copy this flavour, with its agents, persona and policies")
    .action(async (flags: JsonFlag & { flavour?: string }) => {
      const { initProject } = await import("../config/init.ts");
      const done = initProject(".", flags.flavour);
      print(flags, done, () => [done.message, ...done.files.map((file) => `  ${file}`)].join("\n"));
    });
}
