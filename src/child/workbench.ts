import { join } from "node:path";
import { type Change, Journal } from "../changes/journal.ts";
import { Watcher } from "../changes/watcher.ts";
import type { Writer } from "../dispatch/engine.ts";
import type { Job } from "../dispatch/life.ts";
import { headOf } from "../evidence/unconfined.ts";
import { PathGate } from "../gates/path-gate.ts";
import { type CommandOptions, type CommandResult, Shell } from "../gates/shell/shell.ts";
import type { Command } from "../runs/record.ts";
import { makeScratch, removeScratch } from "../runs/scratch.ts";
import { literals } from "../text/figures.ts";
import { messageOf } from "../text/plain.ts";
import { madeByOthers } from "./bystanders.ts";
import { GatedFiles } from "./files.ts";
import { trustedScripts } from "./hooks.ts";
import { prepareWorktree } from "./worktree.ts";

const MAX_COMMAND_LENGTH = 2000;

/** The tree that a child works in, and its only ways of touching it. */
export class Workbench {
  readonly gate: PathGate;
  readonly journal: Journal;
  readonly files: GatedFiles;
  /** How many changes had been journalled when its last command ended. */
  changesAtLastCommand = 0;
  /** Set when bash runs unconfined, and so could commit. */
  headAtStart: string | undefined;

  readonly #job: Job;
  #shell: Shell | undefined;
  #editing: { claim: Disposable; changesBefore: number } | undefined;

  static async open(job: Job): Promise<Workbench> {
    const { run, plan, call } = job;
    const { repo } = call.options.project.places;
    const bench = new Workbench(job, plan.task.worktree ? join(makeScratch(run.record), "tree") : repo);
    try {
      if (plan.task.worktree) await prepareWorktree(job, bench);
      else if (!plan.watched.isEmpty && bench.#sharesTree)
        call.engine.addWriter({ record: run.record, journal: bench.journal });
      if (plan.watched !== plan.scope) bench.headAtStart = await headOf(repo);
      return bench;
    } catch (error) {
      await bench[Symbol.asyncDispose]();
      throw error;
    }
  }

  private constructor(job: Job, root: string) {
    const { run, plan, call } = job;
    const { places } = call.options.project;
    this.#job = job;
    this.journal = new Journal(call.engine.store.dirOf(run.record.id));
    this.gate = new PathGate({ places, root, scope: plan.scope, readPaths: plan.readPaths, fs: plan.policy.fs });
    this.gate.protectedPlaces.push(...trustedScripts(plan.policy, places.repo));
    this.files = new GatedFiles({
      gate: this.gate,
      journal: this.journal,
      // No one else writes in a worktree, and all its files are newer than the run.
      startedAt: plan.task.worktree ? Infinity : Date.now(),
      siblings: () => this.siblings().filter(({ record }) => !job.earlier.some(({ id }) => id === record.id)),
      beforeChange: () => this.#startEditing(),
    });
  }

  /** The main session is no sibling of its children: it could not wait its turn behind them, nor they behind it. */
  get #sharesTree(): boolean {
    return !this.#job.plan.task.worktree && !this.#job.options.topLevel;
  }

  /** The writers that share its tree. */
  siblings(): Writer[] {
    return this.#sharesTree ? this.#job.call.engine.siblingsOf(this.#job.run.record) : [];
  }

  /** Runs one of the child's own commands. */
  async runCommand(command: string, options: CommandOptions): Promise<CommandResult> {
    const { run, plan } = this.#job;
    if (!plan.watched.isEmpty) await this.#startEditing();
    const entry: Command = { command: run.conceal(command).slice(0, MAX_COMMAND_LENGTH) };
    run.record.commands.push(entry);
    try {
      const result = await this.#execute(command, options, "bash");
      entry.exit = result.exit;
      return result;
    } finally {
      this.changesAtLastCommand = this.journal.entries.length;
      if (this.#editing?.changesBefore === this.journal.entries.length) this.finishEditing();
    }
  }

  /** Runs the task's check once no sibling's edits are half made. */
  async runVerify(command: string): Promise<CommandResult> {
    const { run, plan } = this.#job;
    using _turn = await this.#claim("verify", (rival) => `waiting for ${rival} before verifying`);
    run.doing(`verify ${command}`);
    // Without pipefail, `npm test | tail` would always pass.
    const options = { signal: run.signal, timeoutS: plan.policy.limits.verify_timeout_s };
    return await this.#execute(`set -o pipefail; ${command}`, options, "verify");
  }

  finishEditing(): void {
    this.#editing?.claim[Symbol.dispose]();
    this.#editing = undefined;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    const { run } = this.#job;
    this.finishEditing();
    await removeScratch(run.record).catch((error) => run.note(`its temp folder remains: ${messageOf(error)}`));
  }

  async #execute(command: string, options: CommandOptions, tool: string): Promise<CommandResult> {
    const { run, plan, call } = this.#job;
    this.#shell ??= new Shell({
      places: call.options.project.places,
      gate: this.gate,
      policy: plan.policy.shell,
      watcher: new Watcher(this.gate.root, plan.watched, this.journal),
      scratch: run.record.scratch ?? makeScratch(run.record),
    });
    // If pi dies now, the record names the command and the temp folder.
    run.save();
    const before = this.journal.entries.length;
    const since = Date.now();
    if (run.record.topLevel) call.engine.leadCommandSince = since;
    const result = await this.#shell.run(command, options);
    this.#sortOut(this.journal.entries.slice(before), since);
    if (run.record.topLevel) call.engine.leadCommandSince = Infinity;
    for (const { sign, advice } of result.obstacles) run.deny({ tool, target: sign, reason: advice });
    if (result.envAdvice) run.note(result.envAdvice);
    return result;
  }

  /** Takes what others did meanwhile back out of the journal, so that undo leaves it alone. */
  #sortOut(changes: Change[], since: number): void {
    const others = new Set(madeByOthers(this.#job, changes, since));
    this.journal.add([...others].map(({ path, before, after }) => ({ path, before: after, after: before })));
    this.files.noteOwnChanges(changes.filter((change) => !others.has(change)));
    const paths = literals(
      [...others].map(({ path }) => path),
      10,
    );
    if (paths) this.#job.run.note(`left out of its changes, as someone else wrote there during its command: ${paths}`);
  }

  async #startEditing(): Promise<void> {
    if (this.#editing) return;
    const claim = await this.#claim("edit", (rival) => `waiting while ${rival} is verified`);
    if (claim) this.#editing = { claim, changesBefore: this.journal.entries.length };
  }

  #claim(kind: "edit" | "verify", saying: (rival: string) => string): Promise<Disposable> | undefined {
    const { run, call } = this.#job;
    if (!this.#sharesTree) return undefined;
    const claim = { kind, run: run.record.id, repo: run.record.repo };
    return run.mayWait((say) => call.engine.claims.take(claim, run.signal, (rival) => say(saying(rival))));
  }
}
