import { basename, dirname, join, relative } from "node:path";
import PQueue from "p-queue";
import type { Watcher } from "../../changes/watcher.ts";
import type { Places } from "../../config/places.ts";
import type { Policy } from "../../config/sections.ts";
import { makePrivateFolder } from "../../os/files.ts";
import { isWithin, realPath } from "../../os/paths.ts";
import { type Exit, OutputSample, runScript } from "../../os/process.ts";
import { distrustPrograms, withTrustedLibraries } from "../../os/programs.ts";
import { oneLine, shellWord } from "../../text/plain.ts";
import { ESCAPES_WORKSPACE, type PathGate } from "../path-gate.ts";
import { workspacesFolder } from "../secrets.ts";
import { type Access, BashAccess } from "./access.ts";
import { shellEnvironment } from "./environment.ts";
import { holdMountPoints, noticeMountPoints } from "./mount-points.ts";
import { findObstacles, hiddenEnvAdvice, type Obstacle } from "./obstacles.ts";
import { confine, ON_LINUX, type SandboxPolicy } from "./sandbox.ts";
import { shimEnvironment, writeShims } from "./shims.ts";

const SAMPLE_BYTES = 64 * 1024;

export interface CommandOptions {
  signal?: AbortSignal | undefined;
  timeoutS?: number | undefined;
  onOutput?(chunk: Buffer): void;
}

export interface CommandResult {
  exit: Exit;
  /** Its start and end. */
  output: string;
  obstacles: Obstacle[];
  /** Set when the command failed while a `.env` file was hidden from it. */
  envAdvice?: string | undefined;
}

type Ended = Pick<CommandResult, "exit" | "output">;

interface ShellOptions {
  places: Places;
  gate: PathGate;
  policy: Policy["shell"];
  watcher: Watcher;
  /** The run's private folder. */
  scratch: string;
}

/** Runs one child's commands, confined, and has their changes recorded. */
export class Shell {
  readonly #options: ShellOptions;
  readonly #env: Record<string, string>;
  readonly #temp: string;
  readonly #shims: string;
  readonly #access: BashAccess;
  readonly #turns = new PQueue({ concurrency: 1 });

  constructor(options: ShellOptions) {
    const { places, gate, policy, scratch } = options;
    this.#options = options;
    this.#temp = realPath(join(scratch, "tmp"));
    this.#shims = join(scratch, "bin");
    this.#env = shellEnvironment(places.agentDir, this.#temp, policy.env);
    this.#access = new BashAccess(places, gate, policy.writable);
    for (const { path } of this.#access.extra) distrustPrograms(path);
    makePrivateFolder(this.#temp);
    writeShims(this.#shims);
    gate.alsoRead(this.#temp);
  }

  /** One child's commands take turns, so that each change has one author. */
  run(command: string, options: CommandOptions): Promise<CommandResult> {
    return this.#turns.add(() => this.#runWatched(command, options));
  }

  async #runWatched(command: string, options: CommandOptions): Promise<CommandResult> {
    const { places, gate, policy, watcher } = this.#options;
    const [, inventory] = await Promise.all([watcher.prepare(), gate.inventory()]);
    // A failure here shows when the plan awaits the same promise.
    if (policy.sandbox) this.#access.buildFolders(inventory).catch(() => {});
    const secret = new Set(inventory.hidden);
    const isProtected = (path: string): boolean =>
      policy.sandbox ? gate.isProtected(path) : basename(path) === ".git";
    noticeMountPoints(places.stateDir);
    const survey = await watcher.begin({
      isOffLimits: (path) => secret.has(path) || gate.secrets.inHiddenPlace(path) || isProtected(path),
      keepOpen: this.#access.extra.map(({ path }) => relative(gate.root, path)),
    });
    try {
      if (!policy.sandbox) return { ...(await this.#execute(command, this.#env, options)), obstacles: [] };
      const access = await this.#access.plan(survey, inventory);
      const ended = await this.#runConfined(command, access, options);
      const secrets = [...inventory.hidden, ...gate.secrets.places];
      const { escapes = [], rest = [] } = Object.groupBy(ended.output.split("\n"), (line) =>
        this.#showsEscape(line) ? "escapes" : "rest",
      );
      const advice = `${ESCAPES_WORKSPACE}; \`workspace.access\` opens another agent's`;
      return {
        ...ended,
        obstacles: [
          ...escapes.slice(0, 3).map((line) => ({ sign: oneLine(line, 200), advice })),
          ...findObstacles(rest.join("\n"), ended.exit, secrets, access.writable),
        ],
        envAdvice: ended.exit === 0 ? undefined : this.#envAdvice(inventory.hidden),
      };
    } finally {
      await watcher.end();
    }
  }

  async #runConfined(command: string, access: Access, options: CommandOptions): Promise<Ended> {
    const { places, gate, policy, watcher } = this.#options;
    await using mountPoints = await holdMountPoints(access.needed, places.stateDir);
    watcher.noteMountPoints(mountPoints.made);
    const sandbox: SandboxPolicy = {
      writable: [...access.writable, this.#temp],
      readOnly: access.readOnly,
      hidden: access.hidden,
      revealed: access.revealed,
      hiddenGlobs: gate.secrets.outsideGlobs,
      network: policy.network,
      unixSockets: policy.unix_sockets,
      listen: policy.listen,
      javaOptions: "JAVA_TOOL_OPTIONS" in this.#env,
    };
    // On macOS the library points TMPDIR at a folder that all its users share.
    const restored = { TMPDIR: this.#temp, LD_LIBRARY_PATH: this.#env.LD_LIBRARY_PATH };
    const exports = Object.entries(restored).map(([name, value]) =>
      value ? `export ${name}=${shellWord(value)}; ` : "",
    );
    using confined = await confine(exports.join("") + command, sandbox, places);
    const shims = ON_LINUX && shimEnvironment(this.#shims, this.#env.PATH ?? "", access.writable);
    return await this.#execute(confined.script, withTrustedLibraries({ ...this.#env, ...shims }), options);
  }

  /** To bash, a workspace that it was not granted does not exist, and one that it may only read is read-only. */
  #showsEscape(line: string): boolean {
    const { places, gate } = this.#options;
    if (!line.includes(`${workspacesFolder(places.stateDir)}/`)) return false;
    const named = gate.workspaces.find(({ path }) => line.includes(path));
    if (named) return !named.writable && /read-only file system|not permitted/i.test(line);
    return /no such file|directory nonexistent|not permitted/i.test(line);
  }

  #envAdvice(hidden: string[]): string | undefined {
    const { gate } = this.#options;
    const isNear = (path: string): boolean => isWithin(gate.cwd, dirname(path)) || isWithin(path, gate.cwd);
    const envFiles = hidden.filter((path) => basename(path).startsWith(".env") && isNear(path));
    // `fs.allow_secrets` takes paths from the root.
    return envFiles.length > 0 ? hiddenEnvAdvice(envFiles.map((path) => relative(gate.root, path))) : undefined;
  }

  async #execute(script: string, env: NodeJS.ProcessEnv, options: CommandOptions): Promise<Ended> {
    const sample = new OutputSample(SAMPLE_BYTES);
    const exit = await runScript(script, {
      cwd: this.#options.gate.cwd,
      env,
      signal: options.signal,
      timeoutMs: options.timeoutS ? options.timeoutS * 1000 : undefined,
      onOutput(chunk) {
        sample.add(chunk);
        options.onOutput?.(chunk);
      },
    });
    return { exit, output: sample.toString() };
  }
}
