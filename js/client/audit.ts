import type { AuditRow, Reading } from "../protocols/wire.ts";
import { List } from "./list.ts";
import type { CallOptions } from "./options.ts";
import type { Transport } from "./transport.ts";

/** A row must pass every filter that is given. */
export type AuditFilter = {
  tool?: string;
  requestedBy?: string;
  /** Anyone who approved, edited or denied it. */
  approver?: string;
  subject?: string;
  outcome?: AuditRow["outcome"];
  /** Text in an argument. A page of such a search may be short or empty, and still have a next. */
  search?: string;
  /** A day in UTC, an RFC 3339 time, or epoch milliseconds. Both ends are inclusive. */
  from?: string | number;
  to?: string | number;
};

export class Audit extends List<AuditRow> {
  /** What support roles have read, newest first. */
  readonly readings: List<Reading>;
  readonly #filter: AuditFilter;

  constructor(transport: Transport, filter: AuditFilter = {}) {
    super(transport, ["audit"], filter);
    this.readings = new List(transport, ["audit", "readings"]);
    this.#filter = filter;
  }

  where(filter: AuditFilter): Audit {
    return new Audit(this.transport, { ...this.#filter, ...filter });
  }

  /** Every row, for a spreadsheet. */
  csv(options: CallOptions = {}): Promise<Blob> {
    const query = { ...this.#filter, format: "csv" };
    return this.transport.blob({ path: this.path, query }, options);
  }
}
