import { basename, dirname, join, relative } from "node:path";
import { ignoredAmong, indexEntries, repoRootOf } from "../../os/git.ts";
import { entryAt, isWithin } from "../../os/paths.ts";

const ANY_PROJECT = ["build", "dist", "out", "coverage", ".cache"];
const JAVASCRIPT = [
  ".next",
  ".nuxt",
  ".output",
  ".svelte-kit",
  ".astro",
  ".turbo",
  ".parcel-cache",
  ".nyc_output",
  ".vite",
  ".vitest",
  "test-results",
  "playwright-report",
];
const PYTHON = [".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".tox", "htmlcov"];
const BY_MANIFEST = new Map<string, string[]>([
  ["package.json", JAVASCRIPT],
  ["tsconfig.json", ["tsconfig.tsbuildinfo"]],
  ["Cargo.toml", ["target", "Cargo.lock"]],
  ["pom.xml", ["target"]],
  ["build.gradle", [".gradle"]],
  ["build.gradle.kts", [".gradle"]],
  ["CMakeLists.txt", ["_build", "cmake-build-debug", "cmake-build-release"]],
  ["Makefile", ["_build", "obj"]],
  ["mix.exs", ["_build"]],
  ["Package.swift", [".build"]],
  ["build.zig", [".zig-cache", "zig-out"]],
  ...["pyproject.toml", "setup.py", "pytest.ini", "requirements.txt"].map((name): [string, string[]] => [name, PYTHON]),
]);
const FILES = new Set(["tsconfig.tsbuildinfo", "Cargo.lock"]);
/** The installed packages themselves stay read-only, or a child could change the test runner that checks it. */
export const NODE_MODULES_CACHES: readonly string[] = [".cache", ".tmp", ".vite", ".vite-temp", ".vitest"];
const NAMES = new Set([...ANY_PROJECT, ...[...BY_MANIFEST.values()].flat(), "__pycache__"]);
/** Each is a mount, and each missing one is made and removed around every command. */
const MAX_PROJECTS = 100;
const MAX_MISSING = 120;

export interface Place {
  path: string;
  kind: "file" | "folder";
}

export const isManifest = (name: string): boolean => BY_MANIFEST.has(name);
export const isBuildName = (name: string): boolean => NAMES.has(name);

/**
 * If git ignores both of these, it ignores all that `folder` holds. That also tells of a folder that does not exist,
 * or that ignores itself; a .gitignore that lists what to keep nearly always keeps itself.
 */
export const contentProbes = (folder: string): string[] => [`${folder}/probe`, `${folder}/.gitignore`];

/** The well-known outputs and caches that git ignores, whether or not they exist yet. `near` folders come first. */
export async function buildFolders(root: string, near: string[], projects: Map<string, string[]>): Promise<Place[]> {
  const distance = (folder: string): number =>
    near.some((path) => isWithin(path, folder) || isWithin(folder, path)) ? 0 : 1;
  const folders = [...new Set([root, ...projects.keys()])]
    .sort((a, b) => distance(a) - distance(b))
    .slice(0, MAX_PROJECTS);
  const paths = folders.flatMap((folder) =>
    entryAt(join(folder, "node_modules"))?.isDirectory()
      ? NODE_MODULES_CACHES.map((name) => join(folder, "node_modules", name))
      : [],
  );
  for (const [repo, members] of Map.groupBy(folders, repoRootOf)) {
    // A repo that git cannot read ignores nothing.
    if (repo && isWithin(repo, root)) paths.push(...(await ignoredOutputs(repo, members, projects).catch(() => [])));
  }
  const places = paths.map((path): Place => ({ path, kind: FILES.has(basename(path)) ? "file" : "folder" }));
  const missing = places.filter(({ path }) => !entryAt(path));
  return [...places.filter(existsAsExpected), ...missing.slice(0, MAX_MISSING)];
}

function existsAsExpected({ path, kind }: Place): boolean {
  const entry = entryAt(path);
  if (!entry) return false;
  return kind === "file" ? entry.isFile() && entry.nlink === 1 : entry.isDirectory();
}

async function ignoredOutputs(repo: string, folders: string[], projects: Map<string, string[]>): Promise<string[]> {
  const candidates = folders
    .flatMap((folder) => {
      const names = new Set([
        ...ANY_PROJECT,
        ...(projects.get(folder) ?? []).flatMap((name) => BY_MANIFEST.get(name) ?? []),
      ]);
      return [...names].map((name) => join(folder, name));
    })
    .filter((path) => !entryAt(path)?.isSymbolicLink())
    .map((path) => relative(repo, path));
  const probes = (path: string): string[] => (FILES.has(basename(path)) ? [path] : contentProbes(path));
  const parents = [...new Set(candidates.map(dirname))].filter((parent) => parent !== ".");
  const ignored = await ignoredAmong(repo, [...candidates.flatMap(probes), ...parents]);
  // Inside an ignored folder everything is ignored, which says nothing about it being output.
  const outputs = candidates.filter(
    (path) => probes(path).every((probe) => ignored.has(probe)) && !ignored.has(dirname(path)),
  );
  if (outputs.length === 0) return [];
  const tracked = [...(await indexEntries(repo, outputs)).keys()];
  return outputs.filter((path) => !tracked.some((file) => isWithin(file, path))).map((path) => join(repo, path));
}
