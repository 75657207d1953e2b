import { setImmediate as nextTick } from "node:timers/promises";
import type {
  AgentToolResult,
  AgentToolUpdateCallback,
  ExtensionAPI,
  ExtensionCommandContext,
  ExtensionContext,
  ExtensionToolContext,
  ModelRuntime,
  ToolInfo,
} from "@earendil-works/pi-coding-agent";
import type { AutocompleteItem } from "@earendil-works/pi-tui";
import { locate, type Places } from "../../config/places.ts";
import { Problem } from "../../config/problem.ts";
import { loadProject, type Project } from "../../config/project.ts";
import { Call } from "../../dispatch/call.ts";
import { Engine } from "../../dispatch/engine.ts";
import type { Host } from "../../dispatch/host.ts";
import type { Plan } from "../../dispatch/preflight.ts";
import type { Run } from "../../dispatch/run.ts";
import { schedule } from "../../dispatch/schedule.ts";
import type { Task } from "../../dispatch/task.ts";
import { type Evidence, evidenceOf, withMembers } from "../../evidence/evidence.ts";
import { formatAll } from "../../evidence/format.ts";
import type { RunRecord } from "../../runs/record.ts";
import { interrupted, isLive } from "../../runs/status.ts";
import { refusalOf } from "../../team/lead.ts";
import { plain } from "../../text/plain.ts";
import { createHost, runtimeOf, type Surroundings } from "../host.ts";
import type { Seat } from "../lead/seat.ts";
import type { PiModules } from "../modules.ts";
import { type Details, detailsOf, progressOf } from "../ui/details.ts";
import { BackgroundWidget, FRAME_MS } from "../ui/widget.ts";
import { seekTrust } from "./consent.ts";
import { control } from "./control.ts";
import { type DelegateArgs, FLAVOUR_FLAG, type RunsArgs, USER_VARIABLE } from "./declarations.ts";
import { dialogs } from "./dialogs.ts";
import { Lender } from "./lender.ts";
import { Outbox } from "./outbox.ts";
import { conversationOf, noteOwnWrites, skillFiles, spentBy } from "./session-facts.ts";

export type ToolResult = AgentToolResult<Details>;

/** One call of one of our tools. */
export interface Invocation {
  id: string;
  signal: AbortSignal | undefined;
  onUpdate: AgentToolUpdateCallback<Details> | undefined;
  ctx: ExtensionToolContext;
}

interface CallRequest {
  background?: boolean | undefined;
  signal?: AbortSignal | undefined;
  project?: Project;
  /** The user is not bound by the `subagents` of the agent that leads the session. */
  byUser?: boolean;
}

const STUCK_CHECK_MS = 1000;

/** The sessions now open in this process, newest last. A background run outlives the one that started it. */
const open = new Set<Parent>();

/** Reads the cards ahead of the first dispatch. */
export function warmUp(places: Places): void {
  loadProject(places);
}

/** One pi session, as the parent of runs. It lasts until the session is reloaded, replaced or quit. */
export class Parent {
  readonly api: ExtensionAPI;
  readonly modules: PiModules;
  readonly ctx: ExtensionContext;
  readonly session: string;
  readonly engine: Engine;
  readonly outbox: Outbox;
  readonly lender: Lender;
  /** Chosen at launch, for good. */
  readonly flavour: string | undefined;
  readonly user: string | undefined = process.env[USER_VARIABLE];
  readonly #runtime: ModelRuntime;
  #seat: Seat | undefined;
  /** Kept on leaving, for a workflow that has yet to fork. */
  #lastConversation: unknown[] | undefined;
  readonly #widget: BackgroundWidget | undefined;

  constructor(api: ExtensionAPI, modules: PiModules, ctx: ExtensionContext) {
    this.api = api;
    this.modules = modules;
    this.ctx = ctx;
    this.session = ctx.sessionManager.getSessionId();
    this.engine = Engine.at(locate(ctx.cwd, modules.sdk.getAgentDir()).stateDir);
    this.outbox = new Outbox(api, ctx, this.engine);
    this.lender = new Lender(api);
    this.flavour = api.getFlag(FLAVOUR_FLAG) as string | undefined;
    this.#runtime = runtimeOf(ctx);
    this.#widget = ctx.mode === "tui" ? new BackgroundWidget(ctx.ui, modules.tui, this.engine) : undefined;
    open.add(this);
    noteOwnWrites(api, ctx.cwd, this.engine);
  }

  project(): Project {
    return loadProject(locate(this.ctx.cwd, this.modules.sdk.getAgentDir(), this.ctx.isProjectTrusted()), this.flavour);
  }

  async seat(): Promise<Seat> {
    const { Seat } = await import("../lead/seat.ts");
    this.#seat ??= new Seat(this);
    return this.#seat;
  }

  /** What the agent that leads this session may do, if one does. */
  get lead(): Plan | undefined {
    return this.#seat?.lead?.plan;
  }

  /** Of these active tools, those that the model is not to see. */
  hiddenAmong(tools: readonly { name: string }[]): string[] {
    const lead = this.#seat?.lead;
    return lead ? tools.map(({ name }) => name).filter((name) => !lead.mayCall(name)) : [];
  }

  tell(text: string, level: "info" | "warning" | "error"): void {
    if (this.ctx.hasUI) this.ctx.ui.notify(plain(text), level);
    else process.stderr.write(`${plain(text)}\n`);
  }

  /** The project, once the user has had the chance to trust what these agents ask for. */
  async trustedProject(agents: string[] | undefined): Promise<Project> {
    const project = this.project();
    if (!this.ctx.hasUI) return project;
    const tools = this.api.getAllTools().map(({ name }) => name);
    return (await seekTrust(
      project,
      agents?.map((name) => name || (project.settings.defaultAgent ?? "")),
      tools,
      this.ctx,
    ))
      ? this.project()
      : project;
  }

  /** Esc stops a call's runs only if it is given the signal, so a background call is not. */
  newCall({ background, signal, project = this.project(), byUser }: CallRequest): Call {
    const lead = byUser ? undefined : this.lead;
    return new Call({
      host: this.host(),
      project,
      session: { id: this.session, spent: () => spentBy(this.ctx) },
      user: this.user,
      ...(lead && { refuse: (card, task) => refusalOf(lead, card, task, project) }),
      background,
      signal: background ? undefined : signal,
    });
  }

  async delegate(input: unknown, invocation: Invocation): Promise<ToolResult> {
    const { tasks = [], background, workflow, input: text } = input as DelegateArgs;
    if (workflow && tasks.length > 0) throw new Problem("Give either tasks or a workflow, not both.");
    this.lender.lendThrough(invocation.id, invocation.ctx);
    const project = await this.trustedProject(
      workflow ? undefined : tasks.map((task) => String((task as Task).agent ?? "")),
    );
    const call = this.newCall({ background, signal: invocation.signal, project });
    const runs = workflow ? [call.startWorkflow(workflow, text)] : schedule(call, tasks);
    return this.resultOf(runs, background, invocation);
  }

  control(input: unknown, invocation: Invocation): Promise<ToolResult> {
    this.lender.lendThrough(invocation.id, invocation.ctx);
    return control(this, input as RunsArgs, invocation);
  }

  async command(typed: string, ctx: ExtensionCommandContext): Promise<void> {
    await (await import("../command/command.ts")).runCommand(this, typed, ctx);
  }

  async complete(typed: string): Promise<AutocompleteItem[] | null> {
    return (await import("../command/command.ts")).completions(this, typed);
  }

  /** Waits for runs that were just started, or, in the background, only for preflight's refusals. */
  async resultOf(runs: Run[], background: boolean | undefined, invocation: Invocation): Promise<ToolResult> {
    using _awaited = this.outbox.await(runs.map(({ record }) => record.id));
    using _progress = this.showProgress(() => runs, invocation);
    await (background ? nextTick() : this.#untilEndedOrStuck(runs));
    const goesOn = runs.some(({ record }) => isLive(record.status));
    return this.result(
      runs.map(({ record }) => record),
      goesOn ? "Results will arrive by themselves; do not poll." : "",
    );
  }

  /** For runs that the user started by a command. With no UI, pi would exit, so we wait and give the evidence as text. */
  async forUser(runs: Run[]): Promise<string | undefined> {
    if (this.ctx.hasUI) return undefined;
    const records = await Promise.all(runs.map(({ ended }) => ended));
    this.outbox.deliverQuietly();
    if (records.some(({ status }) => status !== "done")) process.exitCode = 1;
    return formatAll(this.#evidence(records));
  }

  /** A result that shows an ended run is its delivery. */
  result(records: RunRecord[], text = ""): ToolResult {
    this.outbox.hand(records);
    const runs = this.#evidence(records);
    return {
      content: [{ type: "text", text: [formatAll(runs), text].filter(Boolean).join("\n\n") }],
      details: detailsOf(runs, text),
      structuredContent: JSON.parse(JSON.stringify({ runs, text })),
    };
  }

  showProgress(runs: () => Run[], { onUpdate, ctx }: Invocation): Disposable | undefined {
    if (!onUpdate || !ctx.hasUI) return undefined;
    const update = (): void =>
      onUpdate({
        content: [],
        details: { progress: progressOf(runs().flatMap((run) => [run, ...this.engine.membersOf(run)])) },
      });
    const timer = setInterval(update, ctx.mode === "tui" ? FRAME_MS : 1000);
    update();
    return { [Symbol.dispose]: () => clearInterval(timer) };
  }

  async leave(quitting: boolean): Promise<void> {
    open.delete(this);
    if (this.outbox.live().some(({ record }) => record.workflow))
      this.#lastConversation = conversationOf(this.ctx, this.modules.sdk);
    this.#widget?.close();
    this.outbox.close();
    await this.#seat?.close();
    const othersSessions = new Set([...open].map(({ session }) => session));
    if (quitting)
      await this.engine.stopAll(
        interrupted("quit"),
        ({ record }) => record.session !== undefined && !othersSessions.has(record.session),
      );
  }

  /** A child gets only the tools that can be lent. A lead calls the session's tools itself, so may have any. */
  host(forWhom: "child" | "lead" = "child"): Host {
    const { api, ctx } = this;
    const selection = {
      parent: ctx.model,
      parentThinking: api.getThinkingLevel(),
      scoped: ctx.scopedModels.map(({ model }) => model),
    };
    const around = this.surroundings();
    const outOfReach = forWhom === "child" ? this.lender.outOfReach(around.tools) : undefined;
    return {
      ...createHost({ ...around, tools: around.tools.filter(({ name }) => !outOfReach?.has(name)) }, selection),
      outOfReach,
      ...(ctx.hasUI && dialogs(() => this.#current().ctx.ui)),
      conversation: () => this.#lastConversation ?? conversationOf(this.ctx, this.modules.sdk),
    };
  }

  surroundings(): Omit<Surroundings, "tools"> & { tools: ToolInfo[] } {
    return {
      sdk: this.modules.sdk,
      runtime: () => this.#current().#runtime,
      settings: this.api.getSettings(),
      tools: this.api.getAllTools().filter(({ exposure }) => exposure !== "hidden"),
      skills: () => skillFiles(this.#current().api),
      executeTool: (...call) => this.#current().lender.execute(...call),
    };
  }

  /** Runs that are held up by a child who waits for the parent's answer go to the background, or no one could move. */
  async #untilEndedOrStuck(runs: Run[]): Promise<void> {
    const stuck = Promise.withResolvers<void>();
    const timer = setInterval(() => {
      const isMoving = runs
        .flatMap((run) => (run.record.workflow ? this.engine.membersOf(run) : run))
        .some(({ record }) => record.status === "running");
      if (isMoving || !this.outbox.live().some(({ question }) => question)) return;
      for (const { record } of runs) record.background ||= isLive(record.status);
      stuck.resolve();
    }, STUCK_CHECK_MS);
    await Promise.race([Promise.all(runs.map(({ ended }) => ended)), stuck.promise]);
    clearInterval(timer);
  }

  #current(): Parent {
    return open.has(this) ? this : ([...open].at(-1) ?? this);
  }

  #evidence(records: RunRecord[]): Evidence[] {
    return evidenceOf(withMembers(records, this.engine.store), this.engine.store);
  }
}
