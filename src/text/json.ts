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
