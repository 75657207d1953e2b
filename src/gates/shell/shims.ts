import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { makePrivateFolder } from "../../os/files.ts";

/**
 * On Linux a writable build folder is a mount point: it always exists and cannot be removed. That would break
 * `mkdir build && …` and `rm -rf dist && …`, so these two commands treat "empty" as "absent" for such folders.
 * They run inside the sandbox and grant nothing.
 */
const SHIM = `#!/bin/sh
tool=\${0##*/} recursive= skipped= operands=
for arg; do case $arg in --recursive | -[rR]* | -[!-]*[rR]*) recursive=1 ;; esac; done
for arg; do
  shift
  if [ -d "$arg" ] && [ ! -L "$arg" ] && printf '%s\\n' "$PI_DELEGATE_MOUNTS" | grep -qxF -- "$(realpath -- "$arg")"; then
    if [ "$tool" = mkdir ]; then skipped=1; continue; fi
    if [ "$recursive" ]; then find "$(realpath -- "$arg")" -mindepth 1 -delete || exit; skipped=1; continue; fi
  fi
  case $arg in -*) ;; *) operands=1 ;; esac
  set -- "$@" "$arg"
done
[ "$skipped" ] && [ -z "$operands" ] && exit 0
exec "$(PATH=$PI_DELEGATE_PATH command -v "$tool")" "$@"
`;

export function writeShims(folder: string): void {
  makePrivateFolder(folder);
  for (const tool of ["mkdir", "rm"]) writeFileSync(join(folder, tool), SHIM, { mode: 0o700 });
}

export function shimEnvironment(folder: string, path: string, mounts: string[]): Record<string, string> {
  return { PATH: `${folder}:${path}`, PI_DELEGATE_PATH: path, PI_DELEGATE_MOUNTS: mounts.join("\n") };
}
