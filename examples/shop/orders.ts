import type { Caller } from "stayline";

interface Order {
  owner: string;
  item: string;
  status: string;
  cents: number;
  card: string;
}

const card = "Visa ending 4242";

/** In your agent, this is your database. */
const ORDERS = new Map<string, Order>([
  [
    "1001",
    {
      owner: "customer",
      item: "Desk lamp",
      status: "shipped, and due on Friday",
      cents: 4200,
      card,
    },
  ],
  ["1002", { owner: "customer", item: "Standing desk", status: "delivered", cents: 48_900, card }],
]);

/** The model chooses the number, so someone else's order must look like none. */
export function orderOf({ actorId }: Caller, number: string): Order | undefined {
  const order = ORDERS.get(number);
  return order?.owner === actorId ? order : undefined;
}
