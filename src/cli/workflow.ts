import { text } from "node:stream/consumers";
import { type Command, InvalidArgumentError } from "commander";
import { currentProject } from "./agents.ts";
import { type JsonFlag, print, subcommand } from "./output.ts";

interface RunFlags extends JsonFlag {
  input?: string;
  set?: Record<string, string>;
}

function collect(pair: string, earlier: Record<string, string> = {}): Record<string, string> {
  const [, name, value = ""] = pair.match(/^([\w-]+)=(.*)$/s) ?? [];
  if (!name) throw new InvalidArgumentError("Write name=value.");
  return { ...earlier, [name]: value };
}

async function run(workflow: string, words: string[], flags: RunFlags): Promise<void> {
  const { attend } = await import("./attend.ts");
  const typed = [flags.input ?? [], words].flat().join(" ");
  const message = typed === "-" ? await text(process.stdin) : typed;
  await attend(flags, (call) => [call.startWorkflow(workflow, message, { byUser: true, values: flags.set })]);
}

async function list(flags: JsonFlag): Promise<void> {
  const { inspect, listLine } = await import("../workflows/file/inspect.ts");
  const workflows = inspect(await currentProject());
  print(flags, { workflows }, () => workflows.map(listLine).join("\n"));
}

async function validate(names: string[], flags: JsonFlag): Promise<void> {
  const { inspect, verdictLine } = await import("../workflows/file/inspect.ts");
  const workflows = inspect(await currentProject(), names);
  print(flags, { workflows }, () => workflows.map(verdictLine).join("\n"));
  if (workflows.some(({ valid }) => !valid)) process.exitCode = 1;
}

async function graph(name: string, flags: JsonFlag): Promise<void> {
  const [{ loadForUser }, { mermaidOf }] = await Promise.all([
    import("../workflows/file/inspect.ts"),
    import("../workflows/file/mermaid.ts"),
  ]);
  const mermaid = mermaidOf(loadForUser(name, await currentProject()));
  print(flags, { mermaid }, () => mermaid);
}

export function addWorkflowCommand(program: Command): void {
  const workflow = program.command("workflow").description("run, check and draw saved graphs of agents");
  subcommand(workflow, "list", "list the saved workflows", true).action(list);
  subcommand(workflow, "run", "run a workflow, and print the evidence")
    .argument("<workflow>", "a name or a .yaml file")
    .argument("[input...]", "the same as --input")
    .option("-i, --input <text>", "what its first nodes are given; - reads it from standard input")
    .option("--set <name=value>", "a value for inputs.<name> (repeatable)", collect)
    .addHelpText(
      "after",
      "\nExit codes: 0 done; 1 any other ending, or no_ship; 2 blocked or bad usage; 130 stopped.\nTo go on with a run that ended early: pi-delegate runs resume <id> [answer]",
    )
    .action(run);
  subcommand(workflow, "validate [workflows...]", "check those named, or all; calls no model").action(validate);
  subcommand(workflow, "graph <workflow>", "print it as a Mermaid flowchart").action(graph);
}
