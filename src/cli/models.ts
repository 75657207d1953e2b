import type { Command } from "commander";
import { onDemand, subcommand } from "./declare.ts";

const action = onDemand(() => import("./actions/models.ts"));

export function addModelsCommand(program: Command): void {
  const models = program.command("models").description("show, suggest and verify the routing of model classes");
  subcommand(models, "show", "show where each class and agent goes", true).action(action("show"));
  subcommand(models, "suggest", "propose classes from price and capability")
    .option("--write", "add them to your delegate.yaml; classes that you have set stay")
    .action(action("suggest"));
  subcommand(models, "verify [models...]", "make one tiny real call to each model in use, or to those named")
    .option("--all", "to every model that pi has credentials for")
    .action(action("verify"));
}
