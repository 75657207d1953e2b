import { basename, dirname, join, relative } from "node:path";
import { namesIn, textIfPresent } from "../os/files.ts";
import { fields, git, isRepoRoot } from "../os/git.ts";
import { entryAt, isWithin, upwards } from "../os/paths.ts";
import { isRecord, parseJson } from "../text/json.ts";
import type { Check } from "./run.ts";

const TEST_FILE =
  /(^|\/)(tests?|specs?|__tests__|__snapshots__|snapshots|testdata|_*fixtures?_*|golden|e2e)\/|(^|[/._-])(tests?|specs?)[._-][^/]*$|[a-z](Tests?|Spec)\.\w+$|\.(snap|golden)$/;
const HELPER_NAME = /(^|\/)_?(testing|test[_-]?(utils?|helpers?|support|kit|lib)|fixtures?)(\/|\.\w+$)/i;
/** Only what serves tests imports a test framework. */
const IMPORTS_FRAMEWORK =
  /^(import )?\s*"testing"$|^(import|from) (pytest|unittest)\b|(from |require\()["'](node:test|vitest|@jest\/globals|chai|mocha|@testing-library\/[\w-]+)["']/m;
/** These decide what a check runs merely by being there, so adding one counts as changing one. */
const RUNNER_FILE = new RegExp(
  `(^|/)(${[
    "(vite|vitest|jest|babel|playwright|karma|ava|node)\\.(config|conf|workspace|setup)\\..*|setupTests\\..*",
    "\\.(mocharc|babelrc|swcrc|nycrc|c8rc|npmrc|yarnrc|pnpmfile|taprc|coveragerc).*|mocha\\.opts|__mocks__/.*",
    "pnpm-workspace\\.yaml|turbo\\.json|bunfig\\.toml|[tj]sconfig.*\\.json|eslint\\.config\\..*|\\.eslint(rc.*|ignore)",
    "(conftest|sitecustomize|usercustomize|noxfile)\\.py|\\.?pytest\\.(ini|toml)|tox\\.ini",
    "(GNUm|[Mm])akefile|.*\\.mk|[Jj]ustfile|CMakeLists\\.txt|go\\.work|\\.cargo/config.*|rust-toolchain.*",
  ].join("|")})$|^(pytest|unittest)(\\.py$|/)`,
);
/** A script that is there to check, as against a program that a check tries out. */
const CHECKING_SCRIPT = /\.(ba)?sh$|(^|\/)(scripts?|tools|ci)\/|(check|verify|lint|test|run)[^/]*$/i;
const SOURCE_FOLDER = /(^|\/)(src|lib)\//;
const CHECKING_SHELL_SCRIPT = /(^|\/)(check|verify|lint)[^/]*\.(ba)?sh$/;
const DATA_IN_FOLDER =
  /(^|\/)(examples?|samples?|data|cases|expected)\/.*\.(jsonl?|ya?ml|toml|csv|tsv|xml|txt|out|html)$/;
const MAX_DATA_FILES = 20;
const MAX_CONFIG_FILES = 50;

export const isTestFile = (path: string): boolean => TEST_FILE.test(path) || basename(path) === "conftest.py";

/** For a file that existed, with its old text: whether it serves the tests, though it does not lie among them. */
export const isTestHelper = (path: string, text: string): boolean =>
  HELPER_NAME.test(path) || IMPORTS_FRAMEWORK.test(text);

/** Tells the files that decide what `check` runs: configs, what those load, and checking scripts. */
export function decidingFiles(check: Check, repo: string): (path: string) => boolean {
  const folders = [...upwards(check.cwd)].filter((folder) => isWithin(folder, repo));
  const named = new Set([...scriptsOf(check, folders, repo), ...loadedByConfigs(folders, repo)]);
  return (path) => RUNNER_FILE.test(path) || named.has(path);
}

/** Those of `paths` that are sample data which tests name, and no other code does. */
export async function fixturesAmong(paths: string[], repo: string): Promise<Set<string>> {
  const fixtures = new Set<string>();
  for (const path of isRepoRoot(repo)
    ? paths.filter((each) => DATA_IN_FOLDER.test(each)).slice(0, MAX_DATA_FILES)
    : []) {
    const search = ["grep", "--untracked", "-I", "-l", "-z", "-F", "-e", basename(path), "--", ":!*.md"];
    const users = fields((await git(repo, search, { accept: () => true })).out);
    if (users.length > 0 && users.every(isTestFile)) fixtures.add(path);
  }
  return fixtures;
}

const textOf = (path: string): string => (entryAt(path)?.isFile() && textIfPresent(path)) || "";

/** The checking scripts that the command names, itself or through package.json or a Makefile. */
function scriptsOf({ command, cwd }: Check, folders: string[], repo: string): string[] {
  const texts = folders.map((folder) => {
    const manifest = parseJson(textOf(join(folder, "package.json")))?.value;
    const scripts = isRecord(manifest) && isRecord(manifest.scripts) ? Object.values(manifest.scripts) : [];
    const recipes = textOf(join(folder, "Makefile")).match(/^\t.*/gm) ?? [];
    return [folder, [...scripts, ...recipes].join(" ")];
  });
  return [[cwd, command], ...texts]
    .flatMap(([folder = "", text = ""]) =>
      text.split(/[\s;&|"'()=@]+/).map((word) => relative(repo, join(folder, word))),
    )
    .filter((path) => (SOURCE_FOLDER.test(path) ? CHECKING_SHELL_SCRIPT : CHECKING_SCRIPT).test(path))
    .filter((path) => !TEST_FILE.test(path));
}

/** What JavaScript configs import or name as a set-up file. The project's own source is not among it. */
function loadedByConfigs(folders: string[], repo: string): string[] {
  const files = folders.flatMap((folder) =>
    namesIn(folder).flatMap((name) =>
      /^(vite|vitest|jest|babel)\..*\.\w+$|^\.mocharc/.test(name) ? join(folder, name) : [],
    ),
  );
  const reference = /(?:from |import |require\()["'](\.[^"']+)["']|["'](?:<rootDir>\/)?([^"'*\s]*setup[^"'*\s]*)["']/gi;
  for (const file of files) {
    for (const [, imported, setUp] of files.length < MAX_CONFIG_FILES ? textOf(file).matchAll(reference) : []) {
      const stem = join(dirname(file), imported ?? setUp ?? "");
      const endings = [".ts", ".mts", ".js", ".mjs", ".cjs", ".json", "/index.ts", "/index.js"];
      const found = [stem, stem.replace(/\.js$/, ".ts"), ...endings.map((ending) => stem + ending)].find(
        (path) => isWithin(path, repo) && entryAt(path)?.isFile(),
      );
      const isSource = imported && SOURCE_FOLDER.test(relative(repo, found ?? repo));
      if (found && !isSource && basename(found) !== "package.json" && !files.includes(found)) files.push(found);
    }
  }
  return files.map((file) => relative(repo, file));
}
