import type { CallOptions, List } from "stayline/client";

const LONGEST_PAGE = 200;

/** The start of a list. A page can be short, or empty, and still not be the last. */
export async function firstOf<Item>(
  list: List<Item>,
  count: number,
  options: CallOptions,
): Promise<{ items: Item[]; hasMore: boolean }> {
  const items: Item[] = [];
  let cursor: string | undefined;
  do {
    const limit = Math.min(count - items.length, LONGEST_PAGE);
    const page = await list.page({ ...options, limit, cursor });
    items.push(...page.items);
    cursor = page.next;
  } while (cursor && items.length < count);
  return { items, hasMore: Boolean(cursor) };
}
