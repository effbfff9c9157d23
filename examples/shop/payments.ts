import { DurableObject } from "cloudflare:workers";

export interface Refund {
  order: string;
  cents: number;
}

interface Bill {
  actorId: string;
  microdollars: number;
}

const HANG_MS = 10 * 60_000;

/** Stands in for a payment service, with a ledger of its own. */
export class Payments extends DurableObject {
  /** A repeated key changes nothing. */
  async refund(refund: Refund, key: string): Promise<Refund> {
    const { kv } = this.ctx.storage;
    kv.put(`refund/${key}`, this.find(key) ?? refund);
    if (kv.get("hang") === "lost") kv.put(`lost/${key}`, true);
    if (kv.delete("hang")) await scheduler.wait(HANG_MS);
    return refund;
  }

  find(key: string): Refund | undefined {
    return this.ctx.storage.kv.get(`refund/${key}`);
  }

  ledger(): Refund[] {
    return Array.from(this.ctx.storage.kv.list<Refund>({ prefix: "refund/" }), ([, it]) => it);
  }

  refundedSoFar(order: string): number {
    return this.ledger().reduce(
      (sum, refund) => sum + (refund.order === order ? refund.cents : 0),
      0,
    );
  }

  /** Charges someone for a turn. A repeated key changes nothing. */
  bill(actorId: string, microdollars: number, key: string): void {
    this.ctx.storage.kv.put(`bill/${key}`, { actorId, microdollars });
  }

  bills(): Bill[] {
    return Array.from(this.ctx.storage.kv.list<Bill>({ prefix: "bill/" }), ([, it]) => it);
  }

  /** Whether the service has lost track of this refund, so that only a person can find it. */
  isLost(key: string): boolean {
    return this.ctx.storage.kv.get(`lost/${key}`) === true;
  }

  /** The next refund is paid, and its answer never comes. */
  hangOnce(afterwards: "found" | "lost"): void {
    this.ctx.storage.kv.put("hang", afterwards);
  }
}
