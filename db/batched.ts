import DataLoader from 'dataloader';

/** Lookups of one turn of the event loop share a query. It starts after they all arrived, so none reads stale. */
export function batched<Key, Value>(
  findAll: (keys: readonly Key[]) => Promise<Value[]>,
): (key: Key) => Promise<Value> {
  const loader = new DataLoader(findAll, { cache: false, batchScheduleFn: setImmediate });
  return (key) => loader.load(key);
}
