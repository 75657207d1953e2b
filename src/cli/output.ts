import type { Edit } from "../cards/manage.ts";
import { plain } from "../text/plain.ts";

export interface JsonFlag {
  json?: boolean;
}

/** Prints `data` as JSON, or else `text`, which may hold what a model or a stranger's file wrote. */
export function print(flags: JsonFlag, data: unknown, text: () => string): void {
  process.stdout.write(`${flags.json ? JSON.stringify(data, undefined, 2) : plain(text())}\n`);
}

export function printEdit(flags: JsonFlag, edit: Edit): void {
  print(flags, edit, () => [edit.message, ...edit.files.map((file) => `  ${file}`)].join("\n"));
}

/** Our advice in evidence names the parent's tools and fields; a person at a shell has commands and flags. */
export function inShellTerms(evidence: string): string {
  return evidence.replace(/^(next|unlanded): .*/gm, (line) =>
    line
      .replaceAll("delegate_runs", "pi-delegate runs")
      .replace(/Set allowed_paths to (.*), such as \["src"\]/, "Name with --allow $1, such as src"),
  );
}
