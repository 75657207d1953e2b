import { mkdirSync, readdirSync } from "node:fs";
import { delimiter, isAbsolute, join, relative } from "node:path";
import { PACKAGE_DIR, type Places } from "../config/places.ts";
import type { Policy } from "../config/sections.ts";
import type { PathGate } from "../gates/path-gate.ts";
import { shellEnvironment } from "../gates/shell/environment.ts";
import { innermost } from "../gates/shell/mounts.ts";
import type { Access, Mount } from "../gates/shell/sandbox.ts";
import { gitFoldersOf } from "../os/git-folders.ts";
import { absolute, entryAt, isWithin, realOrSame, realPath, rebased } from "../os/paths.ts";
import type { Location } from "../os/pinned.ts";
import { distrustPrograms } from "../os/programs.ts";
import { editablePaths } from "./copy/editable.ts";
import type { View } from "./view.ts";

/** The search for secrets is repeated before each command. In a large repo, one search is good for a second. */
const MANY_FOLDERS = 2000;
const SEARCH_LIFE_MS = 1000;

/** What a run's commands and file tools find at each path: the view, the private temp folders, and what is hidden. */
export class Layout {
  /** Every secret that has been found during the run. An overlay may still show one that has since gone. */
  readonly secrets = new Set<string>();
  /** What `shell.writable` names in the repo, from its root. It is written in the view, and passed on from there. */
  readonly passed: string[];

  readonly #view: View;
  readonly #gate: PathGate;
  readonly #places: Places;
  readonly #policy: Policy["shell"];
  readonly #writable: string[];
  #env: Record<string, string> | undefined;
  #visible: string[] | undefined;
  #search: { done: Promise<void>; dueAt: number } | undefined;

  constructor(view: View, gate: PathGate, places: Places, policy: Policy["shell"]) {
    [this.#view, this.#gate, this.#places, this.#policy] = [view, gate, places, policy];
    const named = policy.writable.map((path) => realPath(absolute(path, places.repo)));
    for (const path of named) distrustPrograms(path);
    this.passed = named.filter((path) => isWithin(path, places.repo)).map((path) => relative(places.repo, path));
    this.#writable = named.filter(
      (path) => !isWithin(path, places.repo) && !gate.isProtected(path) && !gate.secrets.inHiddenPlace(path),
    );
  }

  /** The two paths, if the view is not at the repo's own. */
  get copy(): { repo: string; copy: string } | undefined {
    const [repo, copy] = [this.#places.repo, this.#view.tree.root];
    return repo === copy ? undefined : { repo, copy };
  }

  toRepo(path: string): string {
    return rebased(path, this.#view.tree.root, this.#places.repo);
  }

  /** The path by which a command reaches the real path `real`. */
  seenAs(real: string): string {
    return this.#gate.workspaceAt(real) ? real : rebased(real, this.#places.repo, this.#view.tree.root);
  }

  /** Where our process finds the repo's path `real` in the view, or a file that a command made in its temp folder. */
  locate(real: string): Location | undefined {
    const { repo } = this.#places;
    if (!isWithin(real, repo) || this.#gate.workspaceAt(real)) return this.inTemp(real);
    return this.inTemp(real) ?? { base: this.#view.tree.files, path: relative(repo, real) };
  }

  inTemp(real: string): Location | undefined {
    const { scratch, temp: folder } = this.#view;
    if (isWithin(real, folder) && scratch?.temps.length === 0) return { base: "/", path: real.slice(1) };
    const temp = innermost(scratch?.temps ?? [], real);
    const isCovered = (path: string): boolean => isWithin(real, path) && isWithin(path, temp?.path ?? "");
    if (!temp || !this.#visible || this.#visible.some(isCovered)) return undefined;
    const path = relative(temp.path, real);
    return entryAt(join(temp.source, path)) ? { base: temp.source, path } : undefined;
  }

  /** A task may name the repo's absolute path. A short one, such as /app, too often stands for something else. */
  command(text: string): string {
    const { root, forView } = this.#view.tree;
    const { repo } = this.#places;
    const isPlain = /^[\w./-]+$/.test(root.slice(0, root.lastIndexOf("/"))) && repo.lastIndexOf("/") > 0;
    return forView && isPlain ? forView(text) : text;
  }

  environment(): Record<string, string> {
    const { tree, scratch } = this.#view;
    if (!this.#env) {
      const env = shellEnvironment(this.#places.agentDir, this.#policy.env);
      const editable = tree.forView ? editablePaths(this.#places.repo, env) : [];
      if (editable.length > 0) env.PYTHONPATH = [env.PYTHONPATH ?? [], editable].flat().join(delimiter);
      this.#env = Object.fromEntries(
        Object.entries(env).map(([name, value]) => [name, tree.forView?.(value) ?? value]),
      );
    }
    return { ...this.#env, ...scratch?.env };
  }

  async access(cwd: string): Promise<Access> {
    const { tree, scratch } = this.#view;
    const { repo, agentDir } = this.#places;
    const gate = this.#gate;
    if (this.#policy.sandbox) await this.findSecrets();
    if (!this.#visible) for (const path of this.#writable) if (!entryAt(path)) tryToMake(path);
    this.#visible ??= this.#neededInTemp(scratch?.temps ?? []);
    const workspaces = gate.workspaces.flatMap(({ path, writable }) => (writable ? path : []));
    const writable = [...this.#writable, ...workspaces];
    const isOpen = (path: string): boolean => writable.some((place) => isWithin(path, place));
    const hidden = [...gate.secrets.places, ...this.secrets];
    return {
      cwd: this.seenAs(cwd),
      mounts: [...(scratch?.mounts ?? []), ...tree.mounts],
      writable: [...writable, ...(this.copy ? [tree.root] : []), ...(scratch?.writable ?? [])],
      readOnly: [...gate.protectedPlaces.filter((path) => !isWithin(path, repo)), agentDir].filter(isOpen),
      // A copy must not load the real tree's code unnoticed.
      hidden: this.copy ? [...hidden, repo] : hidden,
      hiddenGlobs: gate.secrets.outsideGlobs,
      revealed: [
        ...this.#visible,
        ...gate.workspaces.map(({ path }) => path),
        ...tree.borrowed,
        ...(this.copy ? [join(tree.root, "..")] : []),
      ],
    };
  }

  /** Calling this early lets the first search run while the model thinks. */
  findSecrets(): Promise<void> {
    if (this.#search && performance.now() < this.#search.dueAt) return this.#search.done;
    const start = performance.now();
    const search = { dueAt: Infinity, done: Promise.resolve() };
    search.done = this.#gate.inventory().then(({ hidden, folders }) => {
      for (const path of hidden) this.secrets.add(path);
      search.dueAt = folders < MANY_FOLDERS ? 0 : start + SEARCH_LIFE_MS;
    });
    this.#search = search;
    return search.done;
  }

  /** The entries of the real temp folders that hold something needed, and so stay visible, read-only. */
  #neededInTemp(temps: Mount[]): string[] {
    const { repo, home, agentDir } = this.#places;
    const variables = Object.entries(shellEnvironment(agentDir, this.#policy.env)).filter(
      ([name]) => name !== "TMPDIR",
    );
    const named = [
      ...[repo, home, agentDir, PACKAGE_DIR, process.execPath, gitFoldersOf(repo)?.common ?? repo],
      ...[...this.#gate.trees, ...this.#writable, ...temps.map(({ path }) => path)],
      ...variables.flatMap(([, value]) => value.split(delimiter)).filter(isAbsolute),
      ...[repo, join(repo, "node_modules"), join(repo, ".venv/bin")].flatMap(linksIn),
    ].flatMap((path) => [path, realOrSame(path)]);
    const entries = temps.flatMap(({ path: temp }) =>
      named.flatMap((path) =>
        path !== temp && isWithin(path, temp) ? join(temp, relative(temp, path).split("/")[0] ?? "") : [],
      ),
    );
    return [...new Set(entries)].filter((path) => entryAt(path));
  }
}

function linksIn(folder: string): string[] {
  try {
    const entries = readdirSync(folder, { withFileTypes: true });
    return entries.flatMap((entry) => (entry.isSymbolicLink() ? join(folder, entry.name) : []));
  } catch {
    return [];
  }
}

function tryToMake(folder: string): void {
  try {
    mkdirSync(folder, { recursive: true });
  } catch {
    // What we cannot make, the command could not have made either.
  }
}
