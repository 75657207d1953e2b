import { basename, delimiter, dirname, join } from "node:path";
import { namesIn, textIfPresent } from "../../os/files.ts";
import { entryAt, isRefusal, isWithin } from "../../os/paths.ts";

/**
 * The repo's folders that the active Python environment loads through editable installs, if that lies outside the repo.
 * It cannot be repointed, so the copy's folders must go before them on PYTHONPATH.
 */
export function editablePaths(repo: string, env: Record<string, string>): string[] {
  const first = env.PATH?.split(delimiter).find((folder) =>
    ["python", "python3"].some((name) => isThere(join(folder, name))),
  );
  const prefixes = [env.VIRTUAL_ENV, env.CONDA_PREFIX, first && dirname(first)];
  const files = [...new Set(prefixes)]
    .flatMap((prefix) => (prefix && !isWithin(prefix, repo) ? pathsIn(join(prefix, "lib"), /^python3/) : []))
    .flatMap((folder) => pathsIn(join(folder, "site-packages"), /\.pth$|^__editable__.*_finder\.py$/));
  const folders = files.flatMap((file) => {
    const text = textIfPresent(file) ?? "";
    if (file.endsWith(".pth")) return text.split("\n").map((line) => line.trim());
    // setuptools maps each package to its own folder.
    const mapping = text.match(/^MAPPING\b.*/m)?.[0].matchAll(/'(\w+)': '([^']+)'/g) ?? [];
    return [...mapping].flatMap(([, name, path = ""]) => (basename(path) === name ? dirname(path) : []));
  });
  return [...new Set(folders)].filter((folder) => isWithin(folder, repo));
}

function pathsIn(folder: string, names: RegExp): string[] {
  return (isThere(folder) ? namesIn(folder) : []).flatMap((name) => (names.test(name) ? join(folder, name) : []));
}

function isThere(path: string): boolean {
  try {
    return entryAt(path) !== undefined;
  } catch (error) {
    if (isRefusal(error)) return false;
    throw error;
  }
}
