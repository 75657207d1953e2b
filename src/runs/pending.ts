import { hash } from "node:crypto";
import { renameSync, unlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { makePrivateFolder, namesIn } from "../os/files.ts";
import { isAlive, THIS_PROCESS } from "../os/owner.ts";
import { isAbsence } from "../os/paths.ts";
import { recall } from "../os/recall.ts";
import type { RunRecord } from "./record.ts";

/** The owner of a run that has been recovered, and now only awaits delivery. */
export const NOBODY = "nobody";

export interface Mark {
  id: string;
  owner: string;
  /** A digest of the session's id, which could be anything. */
  addressee: string;
}

/** Holds a file for each landing or undo that is under way, or was cut short. */
export const intentsFolder = (stateDir: string): string => join(stateDir, "landings");

const addresses = new Map<string, string>();

export const addressOf = (session: string | undefined): string =>
  session ? recall(addresses, session, 1, () => hash("sha1", session).slice(0, 16)) : "none";

/**
 * The outbox: a file for each run from its start until its session has its result and usage. The name says
 * which process runs it and who waits for it, so one listing finds both the orphans and a session's mail.
 */
export class Pending {
  readonly #folder: string;
  readonly #intents: string;

  constructor(stateDir: string) {
    this.#folder = join(stateDir, "pending");
    this.#intents = intentsFolder(stateDir);
  }

  all(): Mark[] {
    return namesIn(this.#folder).flatMap((name) => {
      const [id, owner, addressee] = name.split("~");
      return id && owner && addressee ? { id, owner, addressee } : [];
    });
  }

  /** Whether a starting session has mail, runs to look after, or anything to recover. */
  needAttention(addressee: string): boolean {
    if (namesIn(this.#intents).length > 0) return true;
    return this.all().some((mark) => mark.addressee === addressee || mark.owner === THIS_PROCESS || isOrphan(mark));
  }

  add(mark: Mark): void {
    makePrivateFolder(this.#folder);
    writeFileSync(this.#pathOf(mark), "");
  }

  /** False if someone else got there first. */
  remove(mark: Mark): boolean {
    return unlessAbsent(() => unlinkSync(this.#pathOf(mark)));
  }

  /** Atomic, so that of two processes only one recovers a run. */
  handOver(mark: Mark, owner: string): Mark | undefined {
    const handed = { ...mark, owner };
    return unlessAbsent(() => renameSync(this.#pathOf(mark), this.#pathOf(handed))) ? handed : undefined;
  }

  #pathOf({ id, owner, addressee }: Mark): string {
    return join(this.#folder, `${id}~${owner}~${addressee}`);
  }
}

export function isOrphan({ owner }: Mark): boolean {
  return owner !== NOBODY && !isAlive(owner);
}

/** The mark of a run that this process started. */
export function markOf({ id, session }: RunRecord): Mark {
  return { id, owner: THIS_PROCESS, addressee: addressOf(session) };
}

function unlessAbsent(action: () => void): boolean {
  try {
    action();
    return true;
  } catch (error) {
    if (isAbsence(error)) return false;
    throw error;
  }
}
