import { mkdirSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { basename, delimiter, isAbsolute, join } from "node:path";
import type { Namespaces } from "../gates/shell/namespaces.ts";
import type { Mount } from "../gates/shell/sandbox.ts";
import { makePrivateFolder } from "../os/files.ts";
import { entryAt, isWithin, realOrSame } from "../os/paths.ts";
import { Mirror } from "./copy/mirror.ts";
import { mountOverlay } from "./overlay/mount.ts";

const IN_HOME = [
  ...[".cache", ".npm", ".yarn", ".bun/install/cache", ".local/share/pnpm", ".local/state/pnpm", ".pnpm-store"],
  ...[".cargo", "go", ".gradle", ".m2", ".ivy2", ".ccache", ".nuget", ".gem"],
];
const PACKAGES = "node_modules";
const BY_VARIABLE = ["XDG_CACHE_HOME", "CARGO_HOME", "GOPATH", "GOCACHE", "GOMODCACHE", "GRADLE_USER_HOME"];

/** A command's temp folders and caches. All that it writes there is thrown away. */
export interface Scratch {
  /** The temp folders among the mounts. */
  temps: Mount[];
  mounts: Mount[];
  writable: string[];
  env: Record<string, string>;
}

interface ScratchOptions {
  /** It is removed with the view. */
  folder: string;
  /** The temp folder, where none can be mounted. */
  temp: string;
  namespaces: Namespaces | undefined;
  /** Where copies of caches are kept from run to run. Absent if commands may use the real ones. */
  slot: string | undefined;
  /** The repo, then the working directory. */
  project: string[];
  /** Where commands may write as it is, and so need no stand-in for a cache. */
  open: string[];
  /** A stand-in for such a cache would reveal it. */
  isHidden(path: string): boolean;
  signal: AbortSignal;
}

export async function makeScratch(options: ScratchOptions, isConfined: boolean): Promise<Scratch> {
  const { folder, temp, namespaces, project } = options;
  const scratch: Scratch = { temps: [], mounts: [], writable: [], env: {} };
  if (namespaces) {
    const temps = realFolders([tmpdir(), "/tmp", "/var/tmp"]).filter((path) => path !== project[0]);
    for (const [index, path] of temps.entries()) {
      scratch.temps.push({ path, source: join(folder, `temp-${index}`) });
      mkdirSync(join(folder, `temp-${index}`), { recursive: true });
    }
    scratch.mounts.push(...scratch.temps, ...(await overlaidCaches(namespaces, options)));
  } else {
    makePrivateFolder(temp);
    scratch.writable.push(temp);
  }
  scratch.env.TMPDIR = namespaces ? (scratch.temps[0]?.path ?? "/dev/shm") : temp;
  if (isConfined) await redirectCaches(scratch, options);
  return scratch;
}

function realFolders(paths: string[]): string[] {
  return [...new Set(paths.filter(isAbsolute).map(realOrSame))].filter((path) => entryAt(path)?.isDirectory());
}

async function overlaidCaches(
  namespaces: Namespaces,
  { folder, project, open, isHidden }: ScratchOptions,
): Promise<Mount[]> {
  const named = BY_VARIABLE.flatMap((name) => process.env[name]?.split(delimiter) ?? []);
  // Checkouts may share their packages through a link, and tools keep caches there.
  const packages = realFolders(project.map((path) => join(path, PACKAGES))).filter(
    (path) => basename(path) === PACKAGES,
  );
  const caches = realFolders([...IN_HOME.map((name) => join(homedir(), name)), ...named, ...packages]).filter(
    (path) => !isHidden(path),
  );
  const outermost = caches.filter(
    (path) => ![...open, ...caches.filter((other) => other !== path)].some((other) => isWithin(path, other)),
  );
  const mounts = outermost.map((path, index) =>
    // It then stays read-only, or is redirected.
    mountOverlay(namespaces, path, join(folder, `cache-${index}`)).catch(() => []),
  );
  return (await Promise.all(mounts)).flat();
}

/** These tools fail on a cache that they cannot write. Where a cold one costs minutes, the project gets a copy. */
async function redirectCaches(
  scratch: Scratch,
  { slot, project, open, isHidden, signal }: ScratchOptions,
): Promise<void> {
  const home = homedir();
  const shared = process.env.XDG_CACHE_HOME ?? join(home, ".cache");
  const native = process.platform === "darwin" ? join(home, "Library/Caches") : shared;
  const caches = [
    { variable: "GOCACHE", path: join(native, "go-build"), warmFor: ["go.mod", "go.work"] },
    {
      variable: "GRADLE_USER_HOME",
      path: join(home, ".gradle"),
      warmFor: ["gradlew", "build.gradle", "build.gradle.kts"],
    },
    { variable: "npm_config_cache", path: join(home, ".npm") },
    { variable: "UV_CACHE_DIR", path: join(shared, "uv") },
    { variable: "CCACHE_DIR", path: join(native, "ccache") },
    { variable: "GOLANGCI_LINT_CACHE", path: join(native, "golangci-lint") },
    ...(entryAt(shared) ? [] : [{ variable: "XDG_CACHE_HOME", path: shared }]),
  ];
  const overlaid = scratch.mounts.flatMap((mount) => (scratch.temps.includes(mount) ? [] : mount.path));
  for (const { variable, path, warmFor = [] } of caches) {
    const real = realOrSame(process.env[variable] ?? path);
    if ([...open, ...overlaid].some((folder) => isWithin(real, folder))) continue;
    scratch.env[variable] = join(scratch.env.TMPDIR ?? "", `.${variable.toLowerCase()}`);
    const isUsed = project.some((folder) => warmFor.some((name) => entryAt(join(folder, name))));
    if (!slot || !isUsed || isHidden(real) || !entryAt(real)?.isDirectory()) continue;
    const mirror = new Mirror(real, join(slot, variable), join(slot, `${variable}-notes`));
    await mirror.sync([], signal);
    scratch.env[variable] = mirror.target;
    scratch.writable.push(mirror.target);
  }
}
