const BARE = /^(?!(true|false|null)$)[A-Za-z][\w ,./*()-]*$/i;
const QUOTED = /^('[^'\n]*'|"[^"\\\n]*")$/;
const ITEM = /'[\w ./*-]+'|"[\w ./*-]+"|[A-Za-z][\w./*-]*/g;
const FLOW_LIST = new RegExp(`^\\[\\s*(?:(?:${ITEM.source})\\s*(?:,\\s*|(?=\\]$)))*\\]$`);

function scalar(text: string): unknown {
  if (BARE.test(text)) return text;
  if (QUOTED.test(text)) return text.slice(1, -1);
  return text === "true" || text === "false" ? text === "true" : undefined;
}

/**
 * The value after a key, if it is a word, a flat list or a flat map; else `undefined`. Nearly every card holds no
 * more than that, and the YAML parser would take most of the time that a large folder needs.
 */
export function simpleValue(text: string): unknown {
  const items = FLOW_LIST.test(text) ? (text.match(ITEM) ?? []) : undefined;
  if (!items && !text.startsWith("\n")) return scalar(text);
  const lines = text.split("\n").filter((line) => !/^ *(#|$)/.test(line));
  const margin = lines[0]?.match(/^ *(- )?/)?.[0] ?? "";
  if (!items && (!margin || !lines.every((line) => line.startsWith(margin)))) return undefined;
  const rest = lines.map((line) => line.slice(margin.length).trimEnd());
  if (items || margin.endsWith("- ")) {
    const list = (items ?? rest).map(scalar);
    return list.includes(undefined) ? undefined : list;
  }
  const pairs = rest.map((line) => line.match(/^([a-z]+): (.+)$/)).map((pair) => [pair?.[1], scalar(pair?.[2] ?? "")]);
  const map: Record<string, unknown> = Object.fromEntries(pairs);
  return pairs.flat().includes(undefined) || Object.keys(map).length < pairs.length || "null" in map ? undefined : map;
}
