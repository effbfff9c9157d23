import type { CallOptions } from "./options.ts";
import type { Route, Transport } from "./transport.ts";

export interface Page<Item> {
  items: Item[];
  /** The cursor of the next page, if there is one. */
  next?: string;
}

export interface PageOptions extends CallOptions {
  /** The most items on a page: 50 unless you say, and at most 200. */
  limit?: number;
  cursor?: string;
}

export class List<Item> {
  protected readonly transport: Transport;
  protected readonly path: string[];
  readonly #filter: Route["query"];

  constructor(transport: Transport, path: string[], filter?: Route["query"]) {
    this.transport = transport;
    this.path = path;
    this.#filter = filter;
  }

  page({ limit, cursor, ...options }: PageOptions = {}): Promise<Page<Item>> {
    return this.transport.get(this.path, options, { ...this.#filter, limit, cursor });
  }

  /** Every item, fetching each page when it is reached. */
  async *all(options: PageOptions = {}): AsyncGenerator<Item, void> {
    let { cursor } = options;
    do {
      const { items, next } = await this.page({ ...options, cursor });
      yield* items;
      cursor = next;
    } while (cursor);
  }
}
