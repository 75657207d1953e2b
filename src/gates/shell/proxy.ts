import { randomBytes } from "node:crypto";
import { join } from "node:path";
import type { SandboxRuntimeConfig } from "@anthropic-ai/sandbox-runtime";
import type { Places } from "../../config/places.ts";
import { makePrivateFolder, replaceFile } from "../../os/files.ts";
import { pinProgram, requireProgram } from "../../os/programs.ts";
import { shellWord } from "../../text/plain.ts";
import { libraryTurns } from "./library.ts";

/** Each command brings its own lists, so the shared configuration allows nothing. */
export const CLOSED: SandboxRuntimeConfig = {
  network: { allowedDomains: [], deniedDomains: [] },
  filesystem: { denyRead: [], allowWrite: [], denyWrite: [] },
};
/** Where the library makes the proxy listen inside a Linux sandbox. */
const INNER_PROXY_PORT = 3128;

/**
 * The library exempts private addresses from the proxy, though the sandbox has no other way to them. Node heeds the
 * proxy only when asked.
 */
export const PROXY_EXPORTS = "export {NO_PROXY,no_proxy}=localhost,127.0.0.1,::1 NODE_USE_ENV_PROXY=1; ";

let commands = 0;
let stopProxy: (() => Promise<void>) | undefined;

/** One command's way out of the sandbox. */
export interface Passage extends Disposable {
  commandId: string;
  proxyAuthToken?: string | undefined;
  httpSocketPath?: string | undefined;
  socksSocketPath?: string | undefined;
}

export function localPorts(hosts: string[]): number[] {
  const ports = hosts.flatMap((host) => host.match(/^(?:localhost|127\.0\.0\.1):(\d+)$/)?.[1] ?? []);
  return [...new Set(ports.map(Number))];
}

/**
 * Once started, the proxy runs until no command does: its bridge process would keep ours from exiting. Commands with no
 * network count too, because stopping it closes the files in which the library passes long lists of mounts.
 */
export function countCommand(): Disposable {
  commands++;
  const stopIfIdle = async (): Promise<void> => {
    if (commands > 0) return;
    const stop = stopProxy;
    stopProxy = undefined;
    await stop?.();
  };
  return {
    [Symbol.dispose](): void {
      commands--;
      libraryTurns.add(stopIfIdle).catch(() => {});
    },
  };
}

/** For a counted command, in its turn with the library. */
export async function openPassage(hosts: string[], places: Places): Promise<Passage> {
  const { SandboxManager: manager } = await import("@anthropic-ai/sandbox-runtime");
  if (!stopProxy) {
    const config = process.platform === "linux" ? { ...CLOSED, ...linuxPrograms(places) } : CLOSED;
    await manager.initialize(config).finally(dropSignalHandlers);
    stopProxy = () => manager.reset();
  }
  const commandId = randomBytes(16).toString("base64url");
  const allowedDomains = [...hosts, ...localPorts(hosts).map((port) => `localhost:${port}`)];
  manager.registerCommandNetworkLists(commandId, { allowedDomains });
  return {
    commandId,
    proxyAuthToken: manager.getProxyAuthToken(),
    httpSocketPath: manager.getLinuxHttpSocketPath(),
    socksSocketPath: manager.getLinuxSocksSocketPath(),
    [Symbol.dispose]: () => manager.unregisterCommandNetworkLists(commandId),
  };
}

/** The library listens for these signals, which would stop them from ending the process. */
function dropSignalHandlers(): void {
  for (const signal of ["SIGINT", "SIGTERM"] as const) {
    for (const listener of process.listeners(signal)) {
      if (listener.name === "cleanupHandler") process.off(signal, listener);
    }
  }
}

function linuxPrograms({ stateDir, agentDir }: Places): Partial<SandboxRuntimeConfig> {
  // The library's bridge would outlive a killed pi; this one asks the kernel to end it with its parent.
  const socatPath = join(stateDir, "socat");
  const setpriv = pinProgram("setpriv", "/usr/bin");
  const words = [...(setpriv ? [setpriv, "--pdeathsig", "KILL"] : []), requireProgram("socat", agentDir)];
  makePrivateFolder(stateDir);
  replaceFile(socatPath, `#!/bin/sh\nexec ${words.map(shellWord).join(" ")} "$@"\n`, 0o700);
  return {
    socatPath,
    bwrapPath: requireProgram("bwrap", agentDir),
    ripgrep: { command: requireProgram("rg", agentDir) },
  };
}

/** A Linux sandbox has a loopback of its own. This script forwards each listed port from there through the proxy. */
export function forwardingScript(listed: number[], socat: string): string {
  // A command may not listen on a lower port, and would wait for it in vain.
  const ports = listed.filter((port) => port >= 1024);
  if (ports.length === 0) return "";
  // Takes `user:token` out of the proxy's URL and decodes it.
  const readCredentials = String.raw`printf -v _auth %b "$(sed 's|^http://||; s|@.*||; s|%|\\x|g' <<<"$HTTP_PROXY")"`;
  const forward = (port: number): string => {
    const proxy = `PROXY:127.0.0.1:localhost:${port},proxyport=${INNER_PROXY_PORT},proxyauth=$_auth`;
    return `(${shellWord(socat)} TCP4-LISTEN:${port},fork,reuseaddr "${proxy}" &>/dev/null &)`;
  };
  const awaitListener = (port: number): string => {
    const hex = port.toString(16).toUpperCase().padStart(4, "0");
    return `for _ in {1..200}; do grep -q ':${hex} 0*:0000 0A' /proc/net/tcp && break; sleep 0.01; done`;
  };
  return `${[readCredentials, ...ports.map(forward), ...ports.map(awaitListener)].join("; ")}; `;
}
