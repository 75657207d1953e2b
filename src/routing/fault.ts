import { oneLine } from "../text/plain.ts";

export interface Fault {
  /** `transient` may pass with time; `auth`, `quota` and `missing` concern this model; `request` would fail anywhere. */
  kind: "transient" | "auth" | "quota" | "missing" | "request";
  message: string;
  retryAfterMs?: number | undefined;
}

/** Wordings that leave no doubt, whatever status or `Retry-After` comes with them. The first to match decides. */
const KNOWN: [RegExp, Fault["kind"]][] = [
  // Bedrock's may go on "Too many tokens".
  [/^(throttling error|service unavailable):/i, "transient"],
  // These quote what we sent, which may hold any word.
  [/invalid schema|prompt blocked:/i, "request"],
  // A subscription's allowance: Anthropic, Google AI Ultra, Z.ai.
  [/out of extra usage|reached (your monthly|today's) |allowance reached|"code": ?"?1308\b/i, "quota"],
  [/not available on the .{0,30}plan/i, "quota"],
  // A refresh that fails on the network may pass.
  [/OAuth refresh failed.*(invalid_grant|(\(|status[ =]|: )40[013]\b)|^AccessDeniedException/is, "auth"],
  [/model identifier is invalid|model.(is )?not.supported|on-demand throughput|^ResourceNotFoundException/i, "missing"],
  // Only Gemini asks for these, so another model can take the same request.
  [/thought.signature/i, "missing"],
];
/** Some providers say "quota" of a limit that lifts within the minute, so that word alone decides nothing. */
const QUOTA =
  /insufficient_quota|billing|credit|balance|usage.?limit|out of budget|(monthly|daily|per.?day).*(quota|limit)/i;
const AUTH = /api.?key|unauthori[sz]ed|credential|authenticat|not configured|log ?in/i;
const DECLINED = /content.?filter|refus(al|ed to)|safety|stopped with: (?!error|malformed)/i;
const INVALID = /^(validation error:|codex error: (invalid|unsupported))|invalid_request_error/i;
const TOO_LONG = /context.?(length|window)|too (long|many tokens)|maximum.*tokens/i;

/** `response` is the last one to this request, where the provider's client reports it. */
export function faultOf(message: string, response?: { status: number; headers: Record<string, string> }): Fault {
  const status =
    response && response.status >= 400 ? response.status : Number(message.match(/^\D{0,30}\b([45]\d\d)\b/)?.[1]);
  const retryAfterMs = response && retryAfter(response.headers);
  return { kind: kindOf(message, status, retryAfterMs !== undefined), message: oneLine(message, 300), retryAfterMs };
}

function kindOf(message: string, status: number, namesATime: boolean): Fault["kind"] {
  const known = KNOWN.find(([wording]) => wording.test(message));
  if (known) return known[1];
  if (status >= 500 || status === 408 || status === 409 || (status === 429 && namesATime)) return "transient";
  if (status === 402 || (QUOTA.test(message) && !/per.?minute|retry in/i.test(message))) return "quota";
  if (status === 429) return "transient";
  if (status === 401 || status === 403 || AUTH.test(message)) return "auth";
  if (status === 404) return "missing";
  // With no status, the connection failed or the stream broke, unless the provider objected to what we sent.
  return status || [INVALID, TOO_LONG, DECLINED].some((wording) => wording.test(message)) ? "request" : "transient";
}

function retryAfter({
  "retry-after-ms": ms,
  "retry-after": after,
}: Record<string, string | undefined>): number | undefined {
  const waits = [Number(ms), Number(after) * 1000, Date.parse(after ?? "") - Date.now()];
  const wait = waits.find(Number.isFinite);
  return wait === undefined ? undefined : Math.max(0, wait);
}
