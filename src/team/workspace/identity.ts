import { isUtf8 } from "node:buffer";
import { closeSync, constants, fstatSync, openSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { PathGate } from "../../gates/path-gate.ts";
import { errorCode } from "../../os/paths.ts";
import { clip, messageOf, plain } from "../../text/plain.ts";
import { IDENTITY_FILES } from "./folder.ts";

const MAX_PROMPT_BYTES = 16 * 1024;
const MAX_FILE_BYTES = 1024 * 1024;

/** What the identity files add to the system prompt. One that holds only comments adds nothing. */
export async function identityOf(folder: string, gate: PathGate, note: (text: string) => void): Promise<string[]> {
  const parts: string[] = [];
  for (const name of Object.keys(IDENTITY_FILES)) {
    const path = join(folder, name);
    try {
      if (!(await gate.mayRead(path))) throw new Error("the agent may not read it");
      const text = withoutComments(plain(readOwnFile(path))).trim();
      if (Buffer.byteLength(text) > MAX_PROMPT_BYTES) note(`${path} was cut to 16 KB in its prompt`);
      if (text) parts.push(`From ${name} in your workspace:\n${clip(text, MAX_PROMPT_BYTES)}`);
    } catch (error) {
      note(`${path} was left out of its prompt: ${errorCode(error) === "ELOOP" ? "it is a link" : messageOf(error)}`);
    }
  }
  return parts;
}

/** An agent can put anything under these names, such as a link to a secret or a pipe that never ends. */
function readOwnFile(path: string): string {
  const file = openSync(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  try {
    const stats = fstatSync(file);
    if (!stats.isFile() || stats.size > MAX_FILE_BYTES) throw new Error("it is not a regular file of at most 1 MB");
    const bytes = readFileSync(file);
    if (!isUtf8(bytes)) throw new Error("it is not UTF-8");
    return bytes.toString();
  } finally {
    closeSync(file);
  }
}

/** Looking no further than the last `-->` keeps this linear where comments are never closed. */
function withoutComments(text: string): string {
  const end = text.lastIndexOf("-->") + 3;
  return text.slice(0, end).replace(/<!--.*?-->/gs, "") + text.slice(end);
}
