import type {
  AgentBeforeSettleEvent,
  BoundaryResult,
  ExtensionAPI,
  ExtensionContext,
} from "@earendil-works/pi-coding-agent";
import type { Engine } from "../../dispatch/engine.ts";
import type { Question, Run } from "../../dispatch/run.ts";
import { evidenceOf, withMembers } from "../../evidence/evidence.ts";
import { formatAll, formatQuestion } from "../../evidence/format.ts";
import { THIS_PROCESS } from "../../os/owner.ts";
import { addressOf, type Mark, markOf, NOBODY } from "../../runs/pending.ts";
import type { RunRecord } from "../../runs/record.ts";
import { recover } from "../../runs/recovery.ts";
import { isLive } from "../../runs/status.ts";
import { addUsage, type Usage } from "../../runs/usage.ts";
import { messageOf } from "../../text/plain.ts";
import { type Details, detailsOf } from "../ui/details.ts";
import { RESULTS_MESSAGE } from "./declarations.ts";
import { onQuitSignal } from "./signals.ts";

export const USAGE_KIND = "delegate";
/** Results that end within this of each other arrive together. */
const GATHER_MS = 250;
const ACKNOWLEDGE_MS = 100;

interface Letter {
  record: RunRecord;
  mark: Mark;
  /** `handed`: in a tool's result. `sent`: in a message, which pi may yet drop. */
  state: "ready" | "handed" | "sent";
}

interface Message {
  customType: string;
  content: string;
  display: boolean;
  details: Details;
}

/** The questions that some session has been shown. It outlives `/reload`. */
const asked = new WeakSet<Question>();

/**
 * Gives one session each of its results and their usage, once. A run's mark stays in the store until the session
 * holds the result, so whatever becomes of this object, a later one can finish the job.
 */
export class Outbox {
  readonly #api: ExtensionAPI;
  readonly #ctx: ExtensionContext;
  readonly #engine: Engine;
  readonly #session: string;
  readonly #letters = new Map<string, Letter>();
  /** Runs that a tool call is waiting for, and will itself return. */
  readonly #awaited = new Set<ReadonlySet<string>>();
  readonly #signals: Disposable | undefined;
  #problems: string[] = [];
  #timer: NodeJS.Timeout | undefined;
  #wake: (() => void) | undefined;
  #stopAwaiting: (() => void) | undefined;
  /** With no one to type a next prompt, pi would exit; so there we wait for the runs. */
  #holdsExit: boolean;
  #closed = false;

  constructor(api: ExtensionAPI, ctx: ExtensionContext, engine: Engine) {
    this.#api = api;
    this.#ctx = ctx;
    this.#engine = engine;
    this.#session = ctx.sessionManager.getSessionId();
    this.#holdsExit = ctx.mode === "print" || ctx.mode === "json";
    // On a signal, pi waits for `#beforeSettling` before it says that it is quitting.
    if (this.#holdsExit) this.#signals = onQuitSignal(() => this.#letExit());
    engine.on("change", this.#onChange);
    api.on("agent_before_settle", (event) => this.#beforeSettling(event));
    api.on("agent_settled", () => this.#settled());
    // By now the session holds the last turn's results. The bookkeeping can wait until the next request has left.
    api.on("turn_start", () => {
      const given = [...this.#letters.values()].filter(({ state }) => state !== "ready");
      if (given.length > 0) this.#later(ACKNOWLEDGE_MS, () => this.#acknowledge(given)).unref();
    });
  }

  live(): Run[] {
    return [...this.#engine.live.values()].filter(({ record }) => record.session === this.#session);
  }

  undelivered(): RunRecord[] {
    return this.#ready().map(({ record }) => record);
  }

  /** Delivers what ended, or was interrupted, while the session was away. */
  async catchUp(startTurn: boolean): Promise<void> {
    const { store } = this.#engine;
    this.#problems = await recover(store);
    const held = this.#idsInSession();
    for (const mark of store.pending.all()) {
      if (mark.addressee !== addressOf(this.#session) || ![NOBODY, THIS_PROCESS].includes(mark.owner)) continue;
      try {
        const record = this.#engine.live.has(mark.id) ? undefined : store.read(mark.id);
        if (record && !isLive(record.status))
          this.#letters.set(mark.id, {
            record,
            mark,
            state: held.has(mark.id) || (record.partOf && record.status !== "interrupted") ? "handed" : "ready",
          });
      } catch (error) {
        this.#problems.push(`The result of run ${mark.id} is lost: ${messageOf(error)}`);
        store.pending.remove(mark);
      }
    }
    this.#send(startTurn);
    this.#acknowledge();
  }

  /** Keeps these runs out of messages until disposed. */
  await(ids: string[]): Disposable {
    const awaited = new Set(ids);
    this.#awaited.add(awaited);
    return { [Symbol.dispose]: () => this.#awaited.delete(awaited) && this.#schedule() };
  }

  /** Notes that a tool's result carries these. */
  hand(records: RunRecord[], questions: Question[] = []): void {
    for (const question of questions) asked.add(question);
    for (const { id } of records) {
      const letter = this.#letters.get(id);
      if (letter) letter.state = "handed";
    }
  }

  /** pi rebuilds its whole context for any `turn_end` handler, so we have one only while there is news. */
  #awaitTurnEnd(): void {
    this.#stopAwaiting ??= this.#api.on("turn_end", ({ entries, outcome, toolResults }) => {
      if (outcome !== "completed" || toolResults.length === 0) return undefined;
      this.#stopAwaiting?.();
      this.#stopAwaiting = undefined;
      return this.#append(entries);
    });
  }

  async #beforeSettling({ entries }: AgentBeforeSettleEvent): Promise<BoundaryResult | undefined> {
    this.#acknowledge();
    while (this.#holdsExit && this.live().length > 0) {
      await new Promise<void>((wake) => {
        this.#wake = wake;
        this.#schedule();
      });
      if (this.#hasNews()) break;
    }
    return this.#closed ? undefined : this.#append(entries);
  }

  #settled(): void {
    this.#acknowledge();
    for (const letter of this.#letters.values()) letter.state = "ready";
    this.#schedule();
  }

  close(): void {
    this.#acknowledge();
    this.#engine.off("change", this.#onChange);
    this.#signals?.[Symbol.dispose]();
    this.#closed = true;
    clearTimeout(this.#timer);
    this.#letExit();
  }

  #letExit(): void {
    this.#holdsExit = false;
    this.#wake?.();
  }

  /** Adds a message without starting a turn: for a command's own results. */
  deliverQuietly(): void {
    this.#send(false);
    this.#acknowledge();
  }

  readonly #onChange = ({ record, question }: Run): void => {
    if (record.session !== this.#session) return;
    if (!isLive(record.status))
      this.#letters.set(record.id, { record, mark: markOf(record), state: record.partOf ? "handed" : "ready" });
    else if (!question) return;
    if (!this.#isAwaited(record.id)) this.#schedule();
  };

  #schedule(): void {
    if (this.#closed || !this.#hasNews()) {
      if (this.#wake && this.live().length === 0) this.#wake();
      return;
    }
    this.#awaitTurnEnd();
    const delay = this.live().length > 0 ? GATHER_MS : 0;
    if (delay === 0) clearTimeout(this.#timer);
    else if (this.#timer) return;
    this.#timer = this.#later(delay, () => {
      this.#timer = undefined;
      this.#wake?.();
      this.#wake = undefined;
      if (this.#ctx.isIdle()) this.#send(true);
      // pi may be compacting, which ends with no event that we could wait for.
      else if (this.#hasNews()) this.#timer = this.#later(GATHER_MS, () => this.#retry()).unref();
    });
  }

  /** An error in a timer would end pi. The marks stay in the store, so nothing is lost by one. */
  #later(ms: number, action: () => void): NodeJS.Timeout {
    return setTimeout(() => {
      try {
        if (!this.#closed) action();
      } catch (error) {
        this.#ctx.ui.notify(`delegate could not update this session: ${messageOf(error)}`, "error");
      }
    }, ms);
  }

  #retry(): void {
    this.#timer = undefined;
    this.#schedule();
  }

  #isAwaited(id: string): boolean {
    return [...this.#awaited].some((ids) => ids.has(id));
  }

  #ready(): Letter[] {
    return [...this.#letters.values()].filter(({ state, record }) => state === "ready" && !this.#isAwaited(record.id));
  }

  #asking(): Run[] {
    return this.live().filter(
      ({ question, record }) => question && !asked.has(question) && !this.#isAwaited(record.id),
    );
  }

  #hasNews(): boolean {
    return this.#ready().length > 0 || this.#asking().length > 0 || this.#problems.length > 0;
  }

  #compose(): Message | undefined {
    if (!this.#hasNews()) return undefined;
    const letters = this.#ready().sort((a, b) => a.record.id.localeCompare(b.record.id));
    const asking = this.#asking();
    for (const letter of letters) letter.state = "sent";
    this.hand(
      [],
      asking.flatMap(({ question }) => question ?? []),
    );
    const { store } = this.#engine;
    const runs = evidenceOf(
      withMembers(
        letters.map(({ record }) => record),
        store,
      ),
      store,
    );
    const text = [...asking.map(formatQuestion), ...this.#problems.splice(0)].join("\n\n");
    const content = ["From delegate, not from the user:", formatAll(runs), text].filter(Boolean).join("\n\n");
    return { customType: RESULTS_MESSAGE, content, display: true, details: detailsOf(runs, text) };
  }

  #send(triggerTurn: boolean): void {
    const message = this.#compose();
    if (message) this.#api.sendMessage(message, { triggerTurn });
  }

  #append(entries: BoundaryResult["entries"] = []): BoundaryResult | undefined {
    const message = this.#compose();
    return message && { entries: [...entries, { type: "custom_message", ...message }], continue: true };
  }

  /** Removing the mark decides who counts the usage, so it is counted once even if two processes open the session. */
  #acknowledge(letters: Letter[] = [...this.#letters.values()]): void {
    const held = letters.some(({ state }) => state === "sent") ? this.#idsInSession() : undefined;
    const usage: Record<string, Usage> = {};
    for (const { record, mark, state } of letters) {
      if (state !== "handed" && !held?.has(record.id)) continue;
      this.#letters.delete(record.id);
      if (!this.#engine.store.pending.remove(mark) || record.workflow) continue;
      for (const [model, used] of Object.entries(record.usage)) addUsage(usage, model, used);
    }
    for (const [key, used] of Object.entries(usage)) {
      const [provider = "", ...id] = key.split("/");
      this.#api.appendUsage({ kind: USAGE_KIND, provider, model: id.join("/"), usage: used });
    }
  }

  #idsInSession(): Set<string> {
    const carried = this.#ctx.sessionManager.getEntries().flatMap((entry) => {
      if (entry.type === "custom_message" && entry.customType === RESULTS_MESSAGE) return entry.details;
      const isOurs =
        entry.type === "message" &&
        entry.message.role === "toolResult" &&
        entry.message.toolName.startsWith("delegate");
      return isOurs && "details" in entry.message ? entry.message.details : [];
    }) as (Details | undefined)[];
    return new Set(
      carried.flatMap((details) => details?.runs ?? []).flatMap(({ id, status }) => (isLive(status) ? [] : id)),
    );
  }
}
