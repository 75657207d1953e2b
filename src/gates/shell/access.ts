import { basename, dirname, join } from "node:path";
import { isDirect } from "../../changes/apply.ts";
import type { Survey } from "../../changes/survey.ts";
import type { Places } from "../../config/places.ts";
import { namesIn } from "../../os/files.ts";
import { absolute, entryAt, isWithin, realOrSame, realPath, upwards } from "../../os/paths.ts";
import type { Inventory } from "../inventory.ts";
import type { PathGate } from "../path-gate.ts";
import { buildFolders, NODE_MODULES_CACHES, type Place } from "./build-folders.ts";
import { ON_LINUX } from "./sandbox.ts";

/** Each file that a glob matches is a mount; past this, bash gets none and the child uses edit and write. */
const MAX_GLOB_FILES = 300;

/** What one command may do with files. */
export interface Access {
  writable: string[];
  readOnly: string[];
  hidden: string[];
  /** Readable, though inside something hidden. */
  revealed: string[];
  /** The sandbox has rules only for what exists, so these must, while the command runs. */
  needed: Place[];
}

/** Works out what bash may write: never more than the scope, build folders, workspaces and `shell.writable`. */
export class BashAccess {
  /** What `shell.writable` names. */
  readonly extra: Place[];
  readonly #gate: PathGate;
  #buildFolders: Promise<Place[]> | undefined;

  constructor(places: Places, gate: PathGate, writable: readonly string[]) {
    const isParents = (path: string): boolean => isWithin(path, places.repo) && !isWithin(path, gate.root);
    this.#gate = gate;
    this.extra = writable
      .map((path) => realPath(absolute(path, gate.root)))
      // A worktree links to the ignored folders of the parent's tree.
      .filter((path) => !isParents(path))
      .map((path) => ({ path, kind: entryAt(path)?.isFile() ? "file" : "folder" }));
  }

  /** Found once a run. Asking early lets git work while the scope is surveyed. */
  buildFolders({ projects }: Inventory): Promise<Place[]> {
    const { root, cwd, scope } = this.#gate;
    this.#buildFolders ??= buildFolders(root, [cwd, ...scope.entries.map(({ base }) => join(root, base))], projects);
    return this.#buildFolders;
  }

  async plan(survey: Survey, inventory: Inventory): Promise<Access> {
    const gate = this.#gate;
    const frozen = survey.frozen.map((path) => join(gate.root, path));
    const open = await this.#openPlaces(survey, frozen, inventory);
    const writable = open.map(({ path }) => path);
    const isOpen = (path: string): boolean => writable.some((place) => isWithin(path, place));

    const hidden = [...gate.secrets.places, ...inventory.hidden];
    // A new repo around a secret could claim to track it, and so lay it open.
    const aroundSecrets = inventory.hidden.flatMap((path) => [...upwards(dirname(path))].filter(isOpen));
    const guarded = [...gate.protectedPlaces, ...hidden, ...aroundSecrets.map((folder) => join(folder, ".git"))];
    // An empty folder keeps the name taken, and git does not show it.
    const reserved = ON_LINUX ? guarded.filter(isOpen).map((path): Place => ({ path, kind: "folder" })) : [];

    // These are real paths, so one that is still a link is a loop: it leads nowhere, and cannot be mounted on.
    const mountable = guarded.filter((path) => !isLink(path));
    // A rule for a folder around a workspace would bury it, and is needed only if that folder could be written.
    const buries = (path: string): boolean =>
      !isOpen(path) && gate.workspaces.some((workspace) => isWithin(workspace.path, path));
    const access: Access = {
      writable,
      readOnly: mountable.filter((path) => !buries(path)),
      hidden: hidden.filter((path) => !isLink(path)),
      revealed: gate.workspaces.map(({ path }) => path),
      needed: [...open, ...reserved],
    };
    for (const path of frozen) freeze(path, access);
    if (ON_LINUX) lendCaches(join(gate.root, "node_modules"), access);
    return access;
  }

  async #openPlaces(survey: Survey, frozen: string[], inventory: Inventory): Promise<Place[]> {
    const gate = this.#gate;
    const inRoot = (path: string): string => join(gate.root, path);
    const folders = gate.scope.entries
      .filter(({ glob, kind, base }) => !glob && (entryAt(inRoot(base))?.isDirectory() ?? kind === "folder"))
      .map(({ base }) => inRoot(base));
    const inFolder = (path: string): boolean => folders.some((folder) => isWithin(path, folder));
    const inFrozen = (path: string): boolean => frozen.some((folder) => isWithin(path, folder));

    const hasLooseFiles = folders.length < gate.scope.entries.length;
    const files = hasLooseFiles ? [...survey.entries].filter(([, stats]) => stats.isFile()) : [];
    const loose = files.map(([path]) => inRoot(path)).filter((path) => !inFolder(path));

    const candidates: Place[] = [
      ...folders.map((path): Place => ({ path, kind: "folder" })),
      ...(loose.length > MAX_GLOB_FILES ? [] : loose).map((path): Place => ({ path, kind: "file" })),
      ...(await this.buildFolders(inventory)).filter(({ path }) => !inFolder(path) || inFrozen(path)),
      ...this.extra,
      ...gate.workspaces.filter(({ writable }) => writable).map(({ path }): Place => ({ path, kind: "folder" })),
    ];
    return candidates.filter(
      ({ path }) =>
        // A path that has become a link since it was judged would open whatever it now leads to.
        isDirect("/", path) &&
        !isLink(path) &&
        !gate.isProtected(path) &&
        !gate.secrets.inHiddenPlace(path) &&
        !inventory.hidden.some((place) => isWithin(path, place)),
    );
  }
}

function isLink(path: string): boolean {
  try {
    return entryAt(path)?.isSymbolicLink() ?? false;
  } catch {
    return false;
  }
}

/** Makes a path in the scope read-only. That covers all under it, so the caches in node_modules need a way round. */
function freeze(path: string, access: Access): void {
  const caches = basename(path) === "node_modules" ? access.writable.filter((other) => dirname(other) === path) : [];
  if (caches.length > 0 && !ON_LINUX) {
    const packages = namesIn(path).filter((name) => !NODE_MODULES_CACHES.includes(name));
    access.readOnly.push(...packages.map((name) => join(path, name)));
    return;
  }
  access.readOnly.push(path);
  // On Linux a hidden folder is an empty, writable one that lasts for the command.
  access.hidden.push(...caches);
  access.writable = access.writable.filter((other) => !caches.includes(other));
}

/** Packages that are linked from another checkout stay as they are; their caches are empty and last for the command. */
function lendCaches(packages: string, access: Access): void {
  const real = realOrSame(packages);
  if (real === packages || basename(real) !== "node_modules" || !entryAt(real)?.isDirectory()) return;
  const caches = NODE_MODULES_CACHES.map((name) => join(real, name));
  access.needed.push(...caches.map((path): Place => ({ path, kind: "folder" })));
  access.hidden.push(...caches);
}
