import { randomUUID } from "node:crypto";
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import PQueue from "p-queue";
import { makePrivateFolder, namesIn } from "./files.ts";
import { isAlive, THIS_PROCESS } from "./owner.ts";
import { abortable, takeSlot } from "./waiting.ts";

const RETRY_MS = 30;

/** A lock between the tasks of this process, in order of arrival, and between processes. A dead process holds none. */
export class Mutex {
  readonly #folder: string;
  readonly #queue = new PQueue({ concurrency: 1 });

  constructor(folder: string) {
    this.#folder = folder;
  }

  async lock(signal: AbortSignal = new AbortController().signal, onWait?: () => void): Promise<Disposable> {
    if (this.#queue.pending > 0) onWait?.();
    const slot = await takeSlot(this.#queue, signal);
    const name = `${THIS_PROCESS}~${randomUUID()}`;
    const release = (): void => {
      using _slot = slot;
      rmSync(join(this.#folder, name), { force: true });
    };
    try {
      while (!this.#claim(name)) {
        onWait?.();
        // The jitter parts two processes that backed off from each other.
        await abortable(sleep(RETRY_MS * Math.random()), signal);
      }
    } catch (error) {
      slot[Symbol.dispose]();
      throw error;
    }
    return { [Symbol.dispose]: release };
  }

  /** Writes our file before reading the others', so that two processes never both go ahead. */
  #claim(name: string): boolean {
    makePrivateFolder(this.#folder);
    writeFileSync(join(this.#folder, name), "");
    let isFree = true;
    for (const other of namesIn(this.#folder).filter((each) => each !== name)) {
      if (isAlive(other.split("~")[0] ?? "")) isFree = false;
      else rmSync(join(this.#folder, other), { force: true });
    }
    if (!isFree) rmSync(join(this.#folder, name));
    return isFree;
  }
}
