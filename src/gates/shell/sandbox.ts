import { braceExpand } from "minimatch";
import type { Places } from "../../config/places.ts";
import { textIfPresent } from "../../os/files.ts";
import { errorCode } from "../../os/paths.ts";
import { OutputSample, runScript } from "../../os/process.ts";
import { findProgram, installCommand, type Program, pinProgram, requireProgram } from "../../os/programs.ts";
import { messageOf, oneLine } from "../../text/plain.ts";
import { withLibrary } from "./library.ts";
import {
  CLOSED,
  countCommand,
  forwardingScript,
  localPorts,
  openPassage,
  type Passage,
  PROXY_EXPORTS,
} from "./proxy.ts";

export interface SandboxPolicy {
  writable: string[];
  readOnly: string[];
  hidden: string[];
  hiddenGlobs: string[];
  /** Readable, though inside something hidden. */
  revealed?: string[];
  network: string[];
  unixSockets: boolean;
  /** Only macOS needs it: a Linux sandbox has a loopback of its own. */
  listen?: boolean;
  /** Whether our JAVA_TOOL_OPTIONS may pass; the library would add it unasked. */
  javaOptions?: boolean;
}

export interface SandboxTrouble {
  cause: string;
  remedy: string;
}

export const ON_LINUX: boolean = process.platform === "linux";
const APPARMOR_SWITCH = "kernel.apparmor_restrict_unprivileged_userns";
const NOTHING: SandboxPolicy = {
  writable: [],
  readOnly: [],
  hidden: [],
  hiddenGlobs: [],
  network: [],
  unixSockets: false,
};
const TRIAL_TIMEOUT_MS = 20_000;
const TOO_MANY_MOUNTS =
  "bash cannot run: the sandbox takes about 3,000 paths, and each secret, `fs.deny` match and read-only path in the scope " +
  "is one or more. The user can narrow `allowed_paths`, or name folders in `fs.deny` instead of the files in them.";

const linuxLibrary = () => import("@anthropic-ai/sandbox-runtime/dist/sandbox/linux-sandbox-utils.js");

/** Gives a script that runs `command` in the OS sandbox. Dispose of it once the script has ended. */
export async function confine(
  command: string,
  policy: SandboxPolicy,
  places: Places,
): Promise<{ script: string } & Disposable> {
  const hidden = ON_LINUX ? [...policy.hidden, ...(await expand(policy.hiddenGlobs))] : policy.hidden;
  const counted = countCommand();
  let passage: Passage | undefined;
  let wrapped: Wrapped | undefined;
  const dispose = (): void => {
    wrapped?.cleanUp();
    passage?.[Symbol.dispose]();
    counted[Symbol.dispose]();
  };
  try {
    const shell = pinProgram("bash") ?? "/bin/bash";
    wrapped = await withLibrary(places.stateDir, async () => {
      // Without a passage there is no proxy, and so no way out at all.
      if (policy.network.length > 0) passage = await openPassage(policy.network, places);
      const job = { command: passage ? PROXY_EXPORTS + command : command, shell, passage };
      return ON_LINUX ? wrapForLinux(job, { ...policy, hidden }, places) : wrapForMac(job, policy);
    });
    return { script: wrapped.script, [Symbol.dispose]: dispose };
  } catch (error) {
    dispose();
    throw errorCode(error) === "too_many_arguments" ? new Error(TOO_MANY_MOUNTS) : error;
  }
}

interface Job {
  command: string;
  shell: string;
  passage: Passage | undefined;
}

interface Wrapped {
  script: string;
  cleanUp(): void;
}

/**
 * Goes past the library's manager, which adds rules of its own: shared writable folders, a search of the working
 * directory for every command, and placeholder files there that git shows and a crash leaves behind.
 */
async function wrapForLinux(
  { command, shell, passage }: Job,
  policy: SandboxPolicy,
  { agentDir }: Places,
): Promise<Wrapped> {
  const gap = await linuxGap(policy.unixSockets, agentDir);
  if (gap) throw new Error(`bash cannot run: ${gap.cause}. The user can fix that (${gap.remedy}).`);
  const linux = await linuxLibrary();
  const socatPath = requireProgram("socat", agentDir);
  const wrapped = await linux.wrapCommandWithSandboxLinux({
    ...passage,
    command: forwardingScript(localPorts(policy.network), socatPath) + command,
    binShell: shell,
    needsNetworkRestriction: true,
    readConfig: {
      denyOnly: [],
      literalDenyOnly: policy.hidden,
      literalAllowWithinDeny: policy.revealed ?? [],
    },
    writeConfig: {
      allowOnly: [],
      denyWithinAllow: [],
      literalAllowOnly: policy.writable,
      literalDenyWithinAllow: policy.readOnly,
      // On its own this opens nothing: it only leaves the library's rules out.
      allowByDefault: true,
    },
    allowAllUnixSockets: policy.unixSockets,
    bwrapPath: requireProgram("bwrap", agentDir),
    socatPath,
    unsetEnvVars: policy.javaOptions ? [] : ["JAVA_TOOL_OPTIONS"],
    ...(passage && (await javaAgent())),
  });
  // With `exec`, bubblewrap's parent is us, and it dies when we do.
  return { script: `exec ${wrapped}`, cleanUp: () => linux.cleanupBwrapMountPoints() };
}

/** A JVM ignores the proxy's variables; this agent turns them into its settings. */
async function javaAgent(): Promise<{ javaAgentJarPath?: string }> {
  const java = await import("@anthropic-ai/sandbox-runtime/dist/sandbox/java-proxy-agent.js");
  const javaAgentJarPath = await java.getJavaProxyAgentJarPathAsync();
  return javaAgentJarPath ? { javaAgentJarPath } : {};
}

/** Where the library would only log a warning, and confine less than we promise. */
async function linuxGap(unixSockets: boolean, agentDir: string): Promise<SandboxTrouble | undefined> {
  const linux = await linuxLibrary();
  const [bwrapPath, socatPath] = [requireProgram("bwrap", agentDir), requireProgram("socat", agentDir)];
  if (unixSockets && !linux.bwrapCanDisableUserns(bwrapPath)) {
    return {
      cause: `with \`shell.unix_sockets\`, ${bwrapPath} cannot keep a command from lifting the sandbox's rules`,
      remedy: "install bubblewrap 0.8 or later, not setuid, or turn `shell.unix_sockets` off",
    };
  }
  if (!unixSockets && !linux.getLinuxDependencyStatus({ bwrapPath, socatPath }).hasSeccompApply) {
    return {
      cause: `the sandbox has no seccomp filter for ${process.arch}, and cannot block Unix sockets`,
      remedy: "use x64 or arm64, or accept them with `shell.unix_sockets: true`",
    };
  }
  return undefined;
}

async function expand(patterns: string[]): Promise<string[]> {
  if (patterns.length === 0) return [];
  const { default: glob } = await import("fast-glob");
  return glob(patterns, { dot: true, onlyFiles: false, followSymbolicLinks: false, suppressErrors: true });
}

async function wrapForMac({ command, shell, passage }: Job, policy: SandboxPolicy): Promise<Wrapped> {
  const { SandboxManager: manager, getDefaultWritePaths } = await import("@anthropic-ai/sandbox-runtime");
  manager.updateConfig({
    ...CLOSED,
    network: {
      ...CLOSED.network,
      allowAllUnixSockets: policy.unixSockets,
      allowLocalBinding: policy.listen ?? false,
      allowLocalPorts: localPorts(policy.network),
    },
  });
  const exactly = (paths: string[]) => [...new Set(paths)].map((path) => ({ path, literal: true as const }));
  const sharedFolders = getDefaultWritePaths().filter((path) => !path.startsWith("/dev/"));
  const filesystem = {
    allowWrite: exactly(policy.writable),
    denyWrite: exactly([...policy.readOnly, ...sharedFolders]),
    // The library's globs have no braces.
    denyRead: [...exactly(policy.hidden), ...policy.hiddenGlobs.flatMap((glob) => braceExpand(glob))],
    allowRead: exactly(policy.revealed ?? []),
  };
  const credentials = { envVars: policy.javaOptions ? [] : [{ name: "JAVA_TOOL_OPTIONS", mode: "deny" as const }] };
  const options = { commandId: passage?.commandId };
  const script = await manager.wrapWithSandbox(command, shell, { filesystem, credentials }, undefined, options);
  // The script starts with a bare `env`, which runs outside the sandbox.
  return { script: script.replace(/^env /, "/usr/bin/env "), cleanUp: () => manager.cleanupAfterCommand() };
}

let proven: Promise<SandboxTrouble | undefined> | undefined;

/** Why no sandbox can start here, if so. Only success is remembered: the user may install what is missing. */
export async function sandboxTrouble(
  places: Places,
  unixSockets: boolean = false,
): Promise<SandboxTrouble | undefined> {
  if (!ON_LINUX && process.platform !== "darwin") {
    return { cause: `there is no sandbox for ${process.platform}`, remedy: "run pi under WSL 2" };
  }
  const needed: Program[] = ON_LINUX ? ["bwrap", "socat", "rg"] : [];
  const missing = needed.filter((program) => !findProgram(program, places.agentDir));
  if (missing.length > 0) return { cause: `${missing.join(", ")} not installed`, remedy: installCommand(missing) };
  const gap = ON_LINUX ? await linuxGap(unixSockets, places.agentDir) : undefined;
  if (gap) return gap;

  proven ??= trySandbox(places, unixSockets);
  const trouble = await proven;
  if (trouble) proven = undefined;
  return trouble;
}

async function trySandbox(places: Places, unixSockets: boolean): Promise<SandboxTrouble | undefined> {
  const output = new OutputSample(500);
  try {
    using confined = await confine("true", { ...NOTHING, unixSockets }, places);
    const exit = await runScript(confined.script, {
      cwd: "/",
      env: { PATH: process.env.PATH },
      timeoutMs: TRIAL_TIMEOUT_MS,
      onOutput: (chunk) => output.add(chunk),
    });
    if (exit === 0) return undefined;
  } catch (error) {
    output.add(Buffer.from(messageOf(error)));
  }
  return explainRefusal(output.toString(), textIfPresent(`/proc/sys/${APPARMOR_SWITCH.replace(".", "/")}`));
}

export function explainRefusal(output: string, appArmorSetting: string | undefined): SandboxTrouble {
  const cause = `the sandbox does not start (${oneLine(output, 200)})`;
  if (appArmorSetting?.trim() === "1") {
    return { cause: `${cause}; AppArmor restricts user namespaces`, remedy: `sudo sysctl -w ${APPARMOR_SWITCH}=0` };
  }
  const remedy = ON_LINUX
    ? `allow unprivileged user namespaces (in a container, that is the host's choice; on Ubuntu 24.04 and later: sudo sysctl -w ${APPARMOR_SWITCH}=0)`
    : "run pi outside any other sandbox";
  return { cause, remedy };
}
