// Loaded with `--import`. DIE_AT="<signal> <fs function> <pattern> <n>" signals the process at the nth call whose last
// path matches.
import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";

const [signal, name, pattern, nth] = process.env.DIE_AT.split(" ");
const real = fs[name];
let calls = 0;
fs[name] = (...args) => {
  const path = args.findLast((arg) => typeof arg === "string" && arg.startsWith("/"));
  if (new RegExp(pattern).test(path) && ++calls === Number(nth)) process.kill(process.pid, signal);
  return real(...args);
};
syncBuiltinESMExports();
