import { basename, join, relative } from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { Edit } from "../changes/apply.ts";
import { Ignored } from "../changes/ignored.ts";
import { withoutFolders } from "../changes/journal.ts";
import { removedLines } from "../changes/lines.ts";
import { textIfPresent } from "../os/files.ts";
import { upwards } from "../os/paths.ts";
import { yieldIfDue } from "../os/waiting.ts";
import { isRecord, parseJson } from "../text/json.ts";
import type { Check } from "./run.ts";

const TEST_FILE =
  /(^|\/)(tests?|specs?|__tests__|__snapshots__|snapshots|testdata|_*fixtures?_*|golden|e2e)\/|(^|[/._-])(tests?|specs?)[._-][^/]*$|[a-z](Tests?|Spec)\.\w+$|\.(snap|golden)$/;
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
/** The parts of a manifest that say how tests run. Its dependencies and exports belong to the change. */
const PACKAGE_KEYS = ["scripts", "config", "workspaces", "jest", "mocha", "vitest", "ava", "tap", "c8", "nyc", "babel"];
const SECTIONS: Record<string, RegExp> = {
  "pyproject.toml": /^\[+(tool\.(pytest|tox|coverage|hatch\.envs|poe|ruff|mypy)|project\.entry-points\.pytest)/,
  "setup.cfg": /^\[(tool:pytest|coverage|tox)/,
  "Cargo.toml": /^\[+(test|lib|workspace|profile\.(test|dev))\]/,
};
const RUST_TESTS = /^#\[cfg\(test\)\]\s*(?:pub )?mod \w+ \{\r?\n[\s\S]*?^\}/m;
/** A script that is there to check, as against a program that a check tries out. */
const CHECKING_SCRIPT = /\.(ba)?sh$|(^|\/)(scripts?|tools|ci)\/|(check|verify|lint|test|run)[^/]*$/i;
const PRODUCT = /^(src|lib)\/(?!(.*\/)?(check|verify|lint)[^/]*\.(ba)?sh$)/;
const MAX_REMOVED_LINES = 40;

export const isTestFile = (path: string): boolean => TEST_FILE.test(path) || basename(path) === "conftest.py";

/** What a change does to the tests and to how they are run. */
export interface TestChanges {
  /** Existing tests, snapshots and fixtures, whatever decides what the check runs, and ignored files such as builds. */
  touched: string[];
  /** New test files. */
  added: string[];
  /** Lines that the touched files lost, by path. */
  removed: { path: string; lines: string[] }[];
  /** The words in the lines that it adds to tests. */
  newWords: Set<string>;
  /** The change with the touched files put back as they were. */
  restored(keepsAdded: (path: string) => boolean): Edit[];
  /** The change to the tests alone, if there is more to it than that. */
  testsOnly: Edit[] | undefined;
}

export async function testChangesIn(edits: Edit[], repo: string, check: Check): Promise<TestChanges> {
  const files = withoutFolders(edits);
  const scripts = scriptsOf(check, repo);
  const ignored = await new Ignored(repo).among(files.map(({ path }) => path));
  const putBack = new Map<string, Edit | undefined>();
  const [added, removed, tests]: [string[], TestChanges["removed"], Edit[]] = [[], [], []];
  const newWords = new Set<string>();
  let hasSource = false;
  for (const edit of files) {
    await yieldIfDue();
    const { path, before, after, objects } = edit;
    const text = (state: Edit["after"]): string => objects.contentOf(state)?.toString() ?? "";
    const holding = (content: string): Edit => ({
      ...edit,
      after: after && { ...after, id: objects.add(Buffer.from(content)) },
    });
    const isManifest = basename(path) === "package.json" || basename(path) in SECTIONS;
    const decides = RUNNER_FILE.test(path) || scripts.has(path) || ignored.has(path);
    const isTest = !decides && TEST_FILE.test(path);
    const part = !decides && !isTest && after ? partOf(path) : undefined;
    const [old, now] = part ? [text(before), text(after)] : ["", ""];
    const restored = part?.(now, old) ?? now;

    if (isTest && !before) added.push(path);
    else if (decides || isTest || (isManifest && !after)) putBack.set(path, undefined);
    else if (restored !== now) putBack.set(path, holding(restored));
    if (isTest || (decides && !ignored.has(path))) tests.push(edit);
    else if (restored !== now && before) tests.push(holding(part?.(old, now) ?? old));
    if (isTest || restored !== now)
      for (const word of removedLines(text(after), text(before)).join(" ").match(/\w+/g) ?? []) newWords.add(word);
    hasSource ||= !isTest && !decides && (!part || restored !== old);
    if (!putBack.has(path)) continue;
    const room = MAX_REMOVED_LINES - removed.reduce((sum, { lines }) => sum + lines.length, 0);
    const lines = ignored.has(path) ? [] : removedLines(part ? restored : text(before), text(after)).slice(0, room);
    if (lines.length > 0) removed.push({ path, lines });
  }
  return {
    touched: [...putBack.keys()],
    added,
    removed,
    newWords,
    restored: (keepsAdded) => {
      const leftOut = new Set(added.filter((path) => !keepsAdded(path)));
      return edits.flatMap((edit) =>
        putBack.has(edit.path) ? (putBack.get(edit.path) ?? []) : leftOut.has(edit.path) ? [] : edit,
      );
    },
    testsOnly: hasSource
      ? [
          ...edits.filter(
            ({ path, after }) => after?.id === "" && tests.some((test) => test.path.startsWith(`${path}/`)),
          ),
          ...tests,
        ]
      : undefined,
  };
}

/** For a file that is only partly about tests: gives `text` with that part taken from `other`. */
function partOf(path: string): ((text: string, other: string) => string) | undefined {
  const sections = SECTIONS[basename(path)];
  if (sections) {
    const split = (text: string): Partial<Record<"tests" | "rest", string[]>> =>
      Object.groupBy(text.split(/^(?=\[)/m), (section) => (sections.test(section) ? "tests" : "rest"));
    const bare = (parts: string[] = []): string => parts.map((part) => part.trim()).join("\n");
    return (text, other) => {
      const [own, others] = [split(text), split(other)];
      return bare(own.tests) === bare(others.tests) ? text : `${bare(own.rest)}\n${bare(others.tests)}\n`;
    };
  }
  if (basename(path) === "package.json") {
    return (text, other) => {
      const [own, others = {}] = [parseJson(text)?.value, parseJson(other)?.value];
      if (!isRecord(own) || !isRecord(others) || PACKAGE_KEYS.every((key) => isDeepStrictEqual(own[key], others[key])))
        return text;
      return JSON.stringify(
        { ...own, ...Object.fromEntries(PACKAGE_KEYS.map((key) => [key, others[key]])) },
        undefined,
        2,
      );
    };
  }
  if (!path.endsWith(".rs")) return undefined;
  return (text, other) => {
    const tests = other.match(RUST_TESTS)?.[0];
    if (tests === undefined) return text;
    return RUST_TESTS.test(text) ? text.replace(RUST_TESTS, () => tests) : `${text}\n${tests}\n`;
  };
}

/** The checking scripts that the command names, itself or through package.json or a Makefile. */
function scriptsOf({ command, cwd }: Check, repo: string): Set<string> {
  const texts = [...upwards(cwd)]
    .filter((folder) => folder.startsWith(repo))
    .flatMap((folder): [string, string][] => {
      const manifest = parseJson(textIfPresent(join(folder, "package.json")) ?? "")?.value;
      const scripts = isRecord(manifest) && isRecord(manifest.scripts) ? Object.values(manifest.scripts) : [];
      const recipes = textIfPresent(join(folder, "Makefile"))?.match(/^\t.*/gm) ?? [];
      return [[folder, [...scripts, ...recipes].join(" ")]];
    });
  const words = [[cwd, command], ...texts].flatMap(([folder = "", text = ""]) =>
    text.split(/[\s;&|"'()=@]+/).map((word) => relative(repo, join(folder, word))),
  );
  return new Set(words.filter((path) => CHECKING_SCRIPT.test(path) && !TEST_FILE.test(path) && !PRODUCT.test(path)));
}
