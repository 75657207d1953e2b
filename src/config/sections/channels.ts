import * as z from "zod";
import { isRecord } from "../../text/json.ts";
import { listOf, orShort, strict, words } from "../shapes.ts";

export const channels = words.describe("The channels that it listens on: `local`, or a name from the settings.");

const channel = strict({
  token_env: z
    .string()
    .regex(/^[A-Za-z_]\w*$/, "expected the name of an environment variable, not the token itself")
    .describe("The environment variable that holds the bot's token."),
  api_root: z
    .url({ protocol: /^https?$/, error: "expected an http or https address" })
    .optional()
    .describe("The address of a self-hosted Bot API server. Telegram's by default."),
});
export type ChannelSettings = z.output<typeof channel>;

export const channelSettings = z
  .record(z.string().regex(/^telegram(\.[\w-]+)?$/), channel, {
    error: ({ code }) =>
      code === "invalid_key" ? "name a channel `telegram` or `telegram.<name>`; `local` needs no entry" : undefined,
  })
  .describe("Channels by name, such as `telegram.prod`.");

const peers = listOf(
  orShort(
    { type: ["object", "number"] },
    (peer) => {
      const name = isRecord(peer) ? (peer.id ?? peer.username) : peer;
      return typeof name === "number" ? String(name) : name;
    },
    z.string("expected a username or a numeric id").min(1),
  ),
).default([]);

const peerGroup = strict({
  channel: z.string().min(1).describe("The channel that the group shares."),
  agents: words.default([]).describe("Its member agents."),
  external_peers: peers.describe("People and bots on the channel whom the members may hear from, by username or id."),
  ignore: peers.describe("Names to leave out."),
  max_hops: z.int().min(1).optional().describe("The longest chain of messages between agents. 8 by default."),
  max_per_minute: z.int().min(1).optional().describe("Messages a minute from one sender. 20 by default."),
});
export type PeerGroup = z.output<typeof peerGroup>;

export const peerGroups = z
  .record(z.string(), peerGroup)
  .describe("Groups by name; two agents can message each other only if they share one.");
