import { chmodSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Card } from "../../cards/schema.ts";
import { authorOf } from "../../cards/schema.ts";
import type { Places } from "../../config/places.ts";
import { Problem } from "../../config/problem.ts";
import { FORMAT, readState } from "../../config/state-file.ts";
import { workspacesFolder } from "../../gates/secrets.ts";
import { makePrivateFolder, saveJson } from "../../os/files.ts";
import { entryAt, errorCode, realPath } from "../../os/paths.ts";
import { folderName, projectKey } from "../owner.ts";

/** What each identity file is for, in the order in which they enter the prompt. */
export const IDENTITY_FILES = {
  "IDENTITY.md": "Who this agent is: its name and its role.",
  "SOUL.md": "Its character: values, tone and what it will not do.",
  "AGENTS.md": "How it works: standing instructions for every task.",
  "USER.md": "Whom it works for, and what they prefer.",
  "TOOLS.md": "Notes on its tools and its surroundings.",
  "BOOTSTRAP.md": "What it should do first. Empty this once that is done.",
};

/** A project's card has a workspace in that project alone, so taking another agent's name gains it nothing. */
export function workspaceOf(card: Card, { stateDir, repo }: Places): string {
  const project = authorOf(card).layer === "project" ? projectKey(repo) : null;
  return join(workspacesFolder(stateDir), folderName(card.name, project));
}

/** Makes the folder and any identity file that is missing. True if the folder is new. */
export function prepare(folder: string): boolean {
  const label = join(dirname(folder), "format.json");
  if (!readState(label)) saveJson(label, { format: FORMAT });
  // grep and find stop looking for ignore files here. A home folder that is a repo may well ignore all of pi's.
  makePrivateFolder(join(dirname(folder), ".git"));
  if (realPath(folder) !== folder)
    throw new Problem(`${folder} leads through a symbolic link, which a workspace may not. Move the files there.`);
  const isNew = !entryAt(folder);
  makePrivateFolder(folder);
  // A command of an earlier run may have locked it, or opened it to others.
  chmodSync(folder, 0o700);
  for (const [name, purpose] of Object.entries(IDENTITY_FILES)) {
    try {
      // "wx" neither overwrites nor follows a link.
      writeFileSync(join(folder, name), `<!-- ${purpose} Text outside comments joins its prompt. -->\n`, {
        flag: "wx",
      });
    } catch (error) {
      if (errorCode(error) !== "EEXIST") throw error;
    }
  }
  return isNew;
}
