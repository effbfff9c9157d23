import type { AuditRow, CallOptions, List } from "stayline/client";

const LONGEST_PAGE = 200;
const AUDIT_PAGE = 20;

/** The agent orders the items of one millisecond by id as text, which puts call 10 before call 2. */
export const compareIds = new Intl.Collator("en", { numeric: true }).compare;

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

/** Where a page of the audit begins: with rows that were read already, and then at a cursor. */
export interface Place {
  held: AuditRow[];
  cursor?: string;
}

/** Newest first. A page holds whole milliseconds, since only then can their rows be put in order. */
export async function auditPage(
  audit: List<AuditRow>,
  { held, cursor }: Place,
  options: CallOptions,
): Promise<{ items: AuditRow[]; next?: Place }> {
  const page = await audit.page({ ...options, limit: AUDIT_PAGE, cursor });
  const rows = [...held, ...page.items];
  rows.sort((a, b) => b.requestedAt - a.requestedAt || compareIds(b.id, a.id));
  if (!page.next) return { items: rows };
  const items = rows.filter(({ requestedAt }) => requestedAt !== rows.at(-1)?.requestedAt);
  const next = { held: rows.slice(items.length), cursor: page.next };
  const goesOn = items.length === 0 && page.items.length > 0;
  return goesOn ? auditPage(audit, next, options) : { items, next };
}
