import { literal } from "./plain.ts";

export function count(amount: number, noun: string): string {
  return `${amount} ${noun}${amount === 1 ? "" : "s"}`;
}

export function duration(ms: number): string {
  const seconds = Math.round(ms / 1000);
  if (ms < 59_500) return `${(ms / 1000).toFixed(1)}s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)}m${String(seconds % 60).padStart(2, "0")}s`;
  return `${Math.floor(seconds / 3600)}h${String(Math.floor(seconds / 60) % 60).padStart(2, "0")}m`;
}

export function compact(amount: number): string {
  if (amount < 1000) return String(amount);
  return amount < 999_950 ? `${(amount / 1e3).toFixed(1)}k` : `${(amount / 1e6).toFixed(1)}M`;
}

export function dollars(amount: number): string {
  return `$${amount.toFixed(amount > 0 && amount < 0.01 ? 4 : 2)}`;
}

/** The first few items, and how many more there are. */
export function some(items: readonly string[], max: number): string {
  return items.slice(0, max).join(", ") + (items.length > max ? `, and ${items.length - max} more` : "");
}

/** As `some`, for names that someone else chose. */
export function literals(names: readonly string[], max: number): string {
  return some(
    names.map((name, index) => (index < max ? literal(name) : name)),
    max,
  );
}
