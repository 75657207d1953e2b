import { basename, dirname, join, normalize } from "node:path";
import type { Readable } from "node:stream";
import { startOf } from "../text/plain.ts";
import type { PathGate } from "./path-gate.ts";
import { type Searched, search } from "./search.ts";

const MAX_LINE_LENGTH = 500;
const MAX_CONTEXT_LINES = 10_000;
const MAX_BYTES = 50 * 1024;

export interface GrepQuery {
  pattern: string;
  glob?: string;
  ignoreCase?: boolean;
  literal?: boolean;
  context?: number;
  limit?: number;
}

type RgText = { text?: string; bytes?: string };
interface RgEvent {
  type: string;
  data: { path: RgText; lines: RgText; line_number: number };
}

const decode = ({ text, bytes = "" }: RgText): string => text ?? Buffer.from(bytes, "base64").toString();

/**
 * pi's grep takes its matches straight from ripgrep, secrets included. This one judges each file before its matches
 * are counted, so that not even a "limit reached" tells what a secret holds.
 */
export async function grep(
  rg: string,
  { gate, launch }: Searched,
  path: string,
  query: GrepQuery,
  signal?: AbortSignal,
): Promise<string> {
  const target = await gate.forReading(path);
  const stats = gate.entryAt(target);
  if (!stats?.isDirectory() && !stats?.isFile()) throw new Error(`${gate.show(path)} is not a file or a folder.`);
  const cwd = stats.isDirectory() ? target : dirname(target);
  const operand = stats.isDirectory() ? "." : `./${basename(target)}`;
  const limit = Math.max(1, Math.floor(query.limit ?? 100));
  const launching = launch(() => [rg, ...flags(query), "--", query.pattern, operand], cwd);
  const { result, complaint } = await search(
    launching,
    (output) => collect(eventsOf(output), gate, cwd, limit),
    signal,
  );
  if (result) return result;
  if (/regex|glob|not allowed|^(bwrap|nsenter):/.test(complaint)) throw new Error(complaint);
  return "No matches found";
}

async function collect(events: AsyncIterable<RgEvent>, gate: PathGate, cwd: string, limit: number): Promise<string> {
  const rows: string[] = [];
  const cutShort = (notice: string): string => `${rows.join("\n")}\n\n[${notice}]`;
  let matches = 0;
  let bytes = 0;
  let isVisible = false;
  for await (const { type, data } of events) {
    if (type === "begin") isVisible = await gate.mayRead(join(cwd, decode(data.path)));
    if (!isVisible || (type !== "match" && type !== "context")) continue;
    if (type === "match" && ++matches > limit) {
      return cutShort(`${limit} matches limit reached. Raise limit or refine the pattern`);
    }
    if (bytes > MAX_BYTES) return cutShort("50KB limit reached. Refine the pattern");
    const row = rowOf(data, type === "match" ? ":" : "-");
    rows.push(row);
    bytes += Buffer.byteLength(row) + 1;
  }
  return rows.join("\n");
}

function rowOf({ path, lines, line_number }: RgEvent["data"], mark: string): string {
  const content = decode(lines).replace(/\r?\n$/, "");
  const shown = content.length > MAX_LINE_LENGTH ? `${startOf(content, MAX_LINE_LENGTH)}…` : content;
  return `${normalize(decode(path))}${mark}${line_number}${mark} ${shown}`;
}

/** Not `readline`, which also ends a line at U+2028, inside the JSON. */
async function* eventsOf(output: Readable): AsyncGenerator<RgEvent> {
  let unfinished = "";
  for await (const chunk of output.setEncoding("utf8")) {
    const lines = (chunk as string).split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? "";
    for (const line of lines) yield JSON.parse(line) as RgEvent;
  }
}

function flags({ glob, ignoreCase, literal, context = 0 }: GrepQuery): string[] {
  const contextLines = Math.min(Math.max(0, Math.floor(context)), MAX_CONTEXT_LINES);
  const args = ["--no-config", "--json", "--hidden", "--no-messages", `--context=${contextLines}`];
  if (ignoreCase) args.push("--ignore-case");
  if (literal) args.push("--fixed-strings");
  if (glob) args.push(`--glob=${glob.replace(/^(!?)\.\//, "$1")}`);
  return [...args, "--glob=!.git"];
}
