import type { Command } from "commander";
import { subcommand } from "./declare.ts";
import type { JsonFlag } from "./output.ts";

export interface DaemonFlags extends JsonFlag {
  allow?: string[];
}

export function addDaemonCommand(program: Command): void {
  subcommand(program, "daemon", "let agents answer on their Telegram channels, until stopped")
    .option("--allow <paths...>", "files, folders or globs that writing agents may change (default: none)")
    .addHelpText("after", "\nExit codes: 0 stopped by a signal; 1 a channel failed; 2 refused to start, or bad usage.")
    .action(async (flags: DaemonFlags) => {
      process.exitCode = await (await import("./actions/daemon.ts")).serve(flags);
    });
}
