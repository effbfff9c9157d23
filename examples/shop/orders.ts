import { DurableObject } from "cloudflare:workers";

interface Order {
  item: string;
  status: string;
  cents: number;
  refundedCents: number;
}

const CATALOGUE = new Map([
  ["1001", { item: "Desk lamp", status: "shipped, and due on Friday", cents: 4200 }],
  ["1002", { item: "Standing desk", status: "delivered", cents: 48_900 }],
]);

/** The shop's own records. In your agent, this is your database or your payment service. */
export class Orders extends DurableObject {
  find(id: string): Order | undefined {
    const order = CATALOGUE.get(id);
    if (!order) return undefined;
    const refunds = [...this.ctx.storage.kv.list<number>({ prefix: `${id}/` })];
    return { ...order, refundedCents: refunds.reduce((sum, [, cents]) => sum + cents, 0) };
  }

  /** Says why, if it will not refund. A repeated key changes nothing. */
  refund(id: string, cents: number, key: string): string | undefined {
    const order = this.find(id);
    if (!order) return `There is no order ${id}.`;
    if (this.ctx.storage.kv.get(`${id}/${key}`)) return undefined;
    const left = order.cents - order.refundedCents;
    if (cents > left) return `Only ${left} cents of order ${id} are left to refund.`;
    this.ctx.storage.kv.put(`${id}/${key}`, cents);
    return undefined;
  }
}
