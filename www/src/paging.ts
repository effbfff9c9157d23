import type { List, Page, PageOptions } from "stayline/client";

const LONGEST_PAGE = 200;
/** A search of the audit looks at 1,000 rows a request, and must not read a long one whole. */
const MOST_REQUESTS = 10;

/** Up to `count` items of a list. A page can be short, or empty, and still not be the last. */
export async function firstOf<Item>(
  list: List<Item>,
  count: number,
  options: PageOptions,
): Promise<Page<Item>> {
  const items: Item[] = [];
  let [next, requests] = [options.cursor, 0];
  do {
    const limit = Math.min(count - items.length, LONGEST_PAGE);
    const page = await list.page({ ...options, limit, cursor: next });
    items.push(...page.items);
    next = page.next;
  } while (next && items.length < count && ++requests < MOST_REQUESTS);
  return { items, next };
}
