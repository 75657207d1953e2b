/** The value under `key`, made if need be. The cache keeps the `max` keys that were asked for last. */
export function recall<Value>(cache: Map<string, Value>, key: string, max: number, make: () => Value): Value {
  const value = cache.get(key) ?? make();
  cache.delete(key);
  cache.set(key, value);
  for (const oldest of cache.keys()) if (cache.size > max) cache.delete(oldest);
  return value;
}
