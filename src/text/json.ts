export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Boxed, because `null` is JSON too. Models often fence theirs. */
export function parseJson(text: string): { value: unknown } | undefined {
  try {
    return { value: JSON.parse(text.trim().replace(/^```\w*\n|\n```$/g, "")) };
  } catch {
    return undefined;
  }
}

/** Rewrites each string in JSON data, and with `all` each key and number too. */
export function mapText<Value>(value: Value, change: (text: string) => string, all = true): Value {
  const map = (item: unknown): unknown => {
    if (typeof item === "string") return change(item);
    if (typeof item === "number" && all) return change(String(item)) === String(item) ? item : change(String(item));
    if (Array.isArray(item)) return item.map(map);
    if (!isRecord(item)) return item;
    return Object.fromEntries(Object.entries(item).map(([key, inner]) => [all ? change(key) : key, map(inner)]));
  };
  return map(value) as Value;
}
