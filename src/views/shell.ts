import { basename, dirname, relative } from "node:path";
import type { Places } from "../config/places.ts";
import type { Policy } from "../config/sections.ts";
import { ESCAPES_WORKSPACE, type PathGate } from "../gates/path-gate.ts";
import { workspacesFolder } from "../gates/secrets.ts";
import { findObstacles, hiddenEnvAdvice, type Obstacle } from "../gates/shell/obstacles.ts";
import type { Launch, Sandbox } from "../gates/shell/sandbox.ts";
import { isWithin } from "../os/paths.ts";
import { bashArgv, type Exit, OutputSample, runProgram } from "../os/process.ts";
import { ProcessMark } from "../os/process-groups.ts";
import { oneLine } from "../text/plain.ts";
import type { Layout } from "./layout.ts";
import type { View } from "./view.ts";

const SAMPLE_BYTES = 64 * 1024;

export interface CommandOptions {
  signal?: AbortSignal | undefined;
  timeoutS?: number | undefined;
  /** By default, the run's own. */
  cwd?: string;
  onOutput?(chunk: Buffer): void;
}

export interface CommandResult {
  exit: Exit;
  /** Its start and end. */
  output: string;
  obstacles: Obstacle[];
  /** Set when the command failed while a `.env` file was hidden from it. */
  envAdvice?: string | undefined;
  /** What the child should know about the fate of the command's changes. */
  notices?: string[];
}

interface ShellOptions {
  places: Places;
  gate: PathGate;
  policy: Policy["shell"];
  view: View;
  layout: Layout;
}

/** Runs commands in a view, and says what the sandbox seems to have refused them. */
export class Shell {
  readonly #options: ShellOptions;

  constructor(options: ShellOptions) {
    this.#options = options;
  }

  async run(command: string, options: CommandOptions): Promise<CommandResult> {
    const { gate, policy, layout } = this.#options;
    const sample = new OutputSample(SAMPLE_BYTES);
    using launch = await this.launch(bashArgv(layout.command(command)), options.cwd ?? gate.cwd);
    const mark = new ProcessMark("PI_DELEGATE_COMMAND");
    const exit = await runProgram(launch.argv, {
      ...launch,
      env: { ...launch.env, ...mark.env },
      signal: options.signal,
      timeoutMs: options.timeoutS ? options.timeoutS * 1000 : undefined,
      onOutput(chunk) {
        sample.add(chunk);
        options.onOutput?.(chunk);
      },
    });
    if (typeof exit !== "number") await mark.kill();
    const output = sample.toString();
    if (!policy.sandbox) return { exit, output, obstacles: [] };
    const { escapes = [], rest = [] } = Object.groupBy(output.split("\n"), (line) =>
      this.#showsEscape(line) ? "escapes" : "rest",
    );
    const advice = `${ESCAPES_WORKSPACE}; \`workspace.access\` opens another agent's`;
    const obstacles = [
      ...escapes.slice(0, 3).map((line) => ({ sign: oneLine(line, 200), advice })),
      ...findObstacles(rest.join("\n"), exit, { hidden: [...layout.secrets, ...gate.secrets.places], ...layout.copy }),
    ];
    return { exit, output, obstacles, envAdvice: exit === 0 ? undefined : this.#envAdvice() };
  }

  /** `cwd` is a real path, as the gate names it. */
  async launch(argv: string[], cwd: string): Promise<Launch> {
    const { view, layout } = this.#options;
    return (view.sandbox as Sandbox).launch(argv, layout.environment(), await layout.access(cwd));
  }

  /** To bash, a workspace that it was not granted does not exist, and one that it may only read is read-only. */
  #showsEscape(line: string): boolean {
    const { places, gate } = this.#options;
    if (!line.includes(`${workspacesFolder(places.stateDir)}/`)) return false;
    const named = gate.workspaces.find(({ path }) => line.includes(path));
    if (named) return !named.writable && /read-only file system|not permitted/i.test(line);
    return /no such file|directory nonexistent|not permitted/i.test(line);
  }

  #envAdvice(): string | undefined {
    const { gate, layout } = this.#options;
    const isNear = (path: string): boolean => isWithin(gate.cwd, dirname(path)) || isWithin(path, gate.cwd);
    const envFiles = [...layout.secrets].filter((path) => basename(path).startsWith(".env") && isNear(path));
    // `fs.allow_secrets` takes paths from the root.
    return envFiles.length > 0 ? hiddenEnvAdvice(envFiles.map((path) => relative(gate.root, path))) : undefined;
  }
}
