import { basename, dirname, parse } from "node:path";
import { removedLines } from "../changes/lines.ts";
import { fields, git, isRepoRoot } from "../os/git.ts";
import { isManifest } from "./partial-files.ts";
import { isInSource } from "./test-paths.ts";

const HELPER_NAME =
  /(^|\/)_?(testing|test[_-]?(utils?|helpers?|support|kit|lib)|fixtures?)(\/|\.\w+$)|\.(examples|cases|fixtures?|mocks?|stubs?|fakes?)\.\w+$/i;
/** Only what serves tests imports a test framework. */
const IMPORTS_FRAMEWORK =
  /^(import )?\s*"testing"$|^(import|from) (pytest|unittest)\b|(from |require\()["'](node:test|vitest|@jest\/globals|chai|mocha|@testing-library\/[\w-]+)["']/m;
const DATA = /\.(jsonl?|ya?ml|toml|ini|csv|tsv|xml|txt|html|in|out|err|expected|lst|list)$|^\.env|^[A-Z_]+$/;
const FOR_THE_BUILD = /lock|^requirements|^(VERSION|LICEN[CS]E|README|BUILD|WORKSPACE)/;
/** Each takes a search of the repo. */
const MAX_SEARCHES = 12;

export type IsAid = (path: string, old: string, now: string) => Promise<boolean>;

/**
 * Tells the changed files that serve the tests, though they do not lie among them: helpers, and the data and assertions
 * that only files of the check name. What `task` names is taken to be the thing under test.
 */
export function aidFinder(repo: string, task: string, isOfTheCheck: (path: string) => boolean): IsAid {
  const searches = new Map<string, string[]>();
  const usersOf = async (word: string, path: string): Promise<string[]> => {
    if (!searches.has(word) && searches.size < MAX_SEARCHES && isRepoRoot(repo)) {
      const search = ["grep", "--untracked", "-I", "-l", "-z", "-w", "-F", "-e", word, "--", ":!*.md", ":!*ignore"];
      searches.set(word, fields((await git(repo, search, { accept: () => true })).out));
    }
    return (searches.get(word) ?? []).filter((user) => user !== path);
  };
  return async (path, old, now) => {
    if (HELPER_NAME.test(path) || IMPORTS_FRAMEWORK.test(old)) return true;
    const { base, name } = parse(path);
    const isData = DATA.test(base) && !FOR_THE_BUILD.test(base) && !isManifest(path);
    if (task.includes(base) || !(isData || (!isInSource(path) && changesOnlyAssertions(old, now)))) return false;
    // A test may find it by a glob, or by its package's name.
    const folder = isInSource(path) ? "." : dirname(path);
    const byFolder = folder === "." ? [] : await usersOf(basename(folder), path);
    const byName = /^(index|__init__|mod)$/.test(name) ? [] : await usersOf(isData ? base : name, path);
    const users = (byName.length > 0 ? byName : byFolder).filter((user) => isData || !isManifest(user));
    return users.length > 0 && users.every(isOfTheCheck);
  };
}

function changesOnlyAssertions(old: string, now: string): boolean {
  const lines = /\b(assert|expect)/.test(old) ? removedLines(old, now) : [];
  return lines.length > 0 && lines.every((line) => /\b(assert|expect)/.test(line));
}
