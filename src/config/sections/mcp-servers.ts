import * as z from "zod";
import { orShort, seconds, section, yesOrNo } from "../shapes.ts";

const text = orShort(
  { type: ["number", "boolean"] },
  (value) => (typeof value === "object" ? value : String(value)),
  z.string(),
);
const exposure = z.enum(["codemode", "deferred", "direct", "hidden"]);

const server = section({
  type: z.enum(["stdio", "http", "streamable-http"]).describe("Follows from `command` or `url` by default."),
  command: z.string().min(1).describe("The executable of a stdio server; not a shell command."),
  args: z.array(text).describe("Its arguments."),
  env: z.record(z.string(), text).describe("Its environment variables."),
  cwd: z.string().describe("Its working directory."),
  url: z.string().min(1).describe("The address of an HTTP server."),
  headers: z.record(z.string(), text).describe("HTTP headers."),
  oauth: z.record(z.string(), z.unknown()).describe("The OAuth client, as in pi's `mcp.json`."),
  auth: z.record(z.string(), z.unknown()).describe("A provider token to send, as in pi's `mcp.json`."),
  timeout: seconds.describe("Seconds for one request."),
  protocol: z.string().describe("The MCP revision; `auto` by default."),
  enabled: yesOrNo.describe("`false` turns off a server, also one from a lower layer."),
  exposure: exposure.describe("How its tools reach the model."),
  toolExposure: z.record(z.string(), exposure).describe("The same, for single tools."),
  description: z.string().describe("What the server offers."),
}).refine(
  ({ command, url, enabled }) => enabled === false || (command === undefined) !== (url === undefined),
  "give either command or url",
);

export type McpServer = z.output<typeof server>;

export const mcpServers = z
  .record(z.string().regex(/^[\w-]+$/), server, "expected servers by name; a name holds letters, digits, _ and -")
  .describe("The agent's own MCP servers by name, each as an entry of pi's `mcpServers`.");
