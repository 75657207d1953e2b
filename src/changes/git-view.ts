import { basename, dirname, join, relative } from "node:path";
import { contentProbes, isBuildName } from "../gates/shell/build-folders.ts";
import { ignoredAmong, indexEntries, isRepoRoot } from "../os/git.ts";
import { isWithin } from "../os/paths.ts";
import { childPath } from "../os/walk.ts";

interface Index {
  ids: Map<string, string>;
  folders: Set<string>;
}

/** What git knows of part of a tree, across submodules and nested repos. Paths are relative to the tree's root. */
export class GitView {
  readonly #root: string;
  readonly #bases: string[];
  readonly #owners = new Map<string, string | undefined>();
  readonly #indexes = new Map<string, Promise<Index>>();
  readonly #ignored = new Map<string, boolean>();

  constructor(root: string, bases: string[]) {
    this.#root = root;
    this.#bases = bases;
  }

  /** The folder of the repo that `path` belongs to. */
  ownerOf(path: string): string | undefined {
    const folder = dirname(path) === "." ? "" : dirname(path);
    if (!this.#owners.has(folder)) {
      const above = (): string | undefined => (folder === "" ? undefined : this.ownerOf(folder));
      this.#owners.set(folder, isRepoRoot(join(this.#root, folder)) ? folder : above());
    }
    return this.#owners.get(folder);
  }

  /** Blob ids by path in the tree's own repo. A nested one is not relied on, because a child may have made it. */
  async indexedIds(): Promise<ReadonlyMap<string, string>> {
    return this.ownerOf("") === undefined ? new Map() : (await this.#index("")).ids;
  }

  /** Those of `paths` that git ignores and that hold nothing tracked. */
  async ignored(paths: string[]): Promise<Set<string>> {
    const unknown = paths.filter((path) => path !== "" && !this.#ignored.has(path));
    for (const [owner, members] of Map.groupBy(unknown, (path) => this.ownerOf(path))) {
      if (owner === undefined) continue;
      const owners = this.ownerOf("") === undefined ? [owner] : ["", owner];
      const indexes = await Promise.all(owners.map((repo) => this.#index(repo)));
      const isTracked = (path: string): boolean =>
        indexes.some(({ ids, folders }) => ids.has(path) || folders.has(path));
      const local = (path: string): string => path.slice(owner ? owner.length + 1 : 0);
      const untracked = members.filter((path) => !isTracked(path)).map(local);
      const probes = untracked.filter((path) => isBuildName(basename(path))).flatMap(contentProbes);
      // Where git cannot say, nothing counts as ignored, and so everything is watched.
      const ignored = await ignoredAmong(join(this.#root, owner), [...untracked, ...probes]).catch(() => new Set());
      const isIgnored = (path: string): boolean =>
        ignored.has(path) || contentProbes(path).every((probe) => ignored.has(probe));
      for (const path of members) this.#ignored.set(path, isIgnored(local(path)));
    }
    return new Set(paths.filter((path) => this.#ignored.get(path)));
  }

  #index(owner: string): Promise<Index> {
    const index = this.#indexes.get(owner) ?? this.#readIndex(owner);
    this.#indexes.set(owner, index);
    return index;
  }

  async #readIndex(owner: string): Promise<Index> {
    const parts = this.#bases.flatMap((base) => {
      if (isWithin(owner, base)) return "";
      return isWithin(base, owner) ? relative(`/${owner}`, `/${base}`) : [];
    });
    const index: Index = { ids: new Map(), folders: new Set() };
    // A repo that git cannot read only means that we copy its files instead of relying on it.
    const entries = await indexEntries(join(this.#root, owner), parts).catch(() => new Map<string, string>());
    for (const [local, id] of entries) {
      const path = childPath(owner, local);
      index.ids.set(path, id);
      for (let folder = dirname(path); folder !== "." && !index.folders.has(folder); folder = dirname(folder)) {
        index.folders.add(folder);
      }
    }
    return index;
  }
}
