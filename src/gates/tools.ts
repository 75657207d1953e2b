import { deniesWhole } from "../config/rules.ts";
import type { Policy } from "../config/sections.ts";
import { BUILT_IN_TOOLS, isBuiltIn, translateTool } from "../config/tool-names.ts";

/** Tools that reach other tools past our gates, start agents, or close the parent's goals. */
const NEVER =
  /^(delegate(_runs)?|codemode|tool_search|powershell|agent|task)$|subagent|(^|[_-])(goals?|todos?)($|[_-]|write)/i;

export interface ToolGrant {
  tools: string[];
  notes: string[];
}

interface GrantRequest {
  /** The card's list; absent means the built-in tools. */
  wanted: readonly string[] | undefined;
  /** What the parent has, active or not. */
  available: readonly string[];
  /** Why some of the parent's tools are not available. */
  outOfReach?: ReadonlyMap<string, string> | undefined;
  /** Tools from extensions are outside our gates, so granting one widens access. */
  mayUseExtensions: boolean;
  /** A tool that these deny whole is withheld. */
  permissions?: Pick<Policy["permissions"], "deny">;
  /** The names of the card's own MCP servers, whose tools the parent need not have. */
  ownServers?: readonly string[];
}

/** Whether a tool comes from the parent's extensions or MCP servers, and so needs trust in a project's card. */
export function isBorrowed(name: string, ownServers: readonly string[] = []): boolean {
  const own = ownServers.some((server) =>
    name.replaceAll("-", "_").startsWith(`mcp__${server.replaceAll("-", "_")}__`),
  );
  return !own && !isBuiltIn(name) && name !== "ask_parent";
}

/** A card only narrows: the result is never more than the parent has. */
export function grantTools(request: GrantRequest): ToolGrant {
  const grant: ToolGrant = { tools: [], notes: [] };
  const names = (request.wanted ?? BUILT_IN_TOOLS).map((name) => parentsName(name, request.available));
  for (const name of new Set(names)) {
    const refusal = refusalOf(name, request);
    if (refusal) grant.notes.push(`the tool ${name} was withheld: ${refusal}`);
    else grant.tools.push(name);
  }
  return grant;
}

/** pi has no web tools of its own, and extensions spell theirs in several ways. */
export function parentsName(name: string, available: readonly string[]): string {
  if (isBuiltIn(name) || available.includes(name)) return name;
  return available.find((tool) => translateTool(tool)?.join() === name) ?? name;
}

function refusalOf(
  name: string,
  { available, outOfReach, mayUseExtensions, permissions, ownServers }: GrantRequest,
): string | undefined {
  if (deniesWhole(permissions?.deny ?? [], name)) return "permissions deny it";
  const borrowed = isBorrowed(name, ownServers);
  if (!borrowed && !isBuiltIn(name)) return undefined;
  if (NEVER.test(name)) return "children never get it";
  if (name.includes("*")) return "a wildcard grants no tool of an extension; list each by name";
  if (!available.includes(name)) return outOfReach?.get(name) ?? "the parent does not have it";
  return borrowed && !mayUseExtensions ? "the card is not trusted; the user can run `pi-delegate trust`" : undefined;
}
