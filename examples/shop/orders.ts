/** In your agent, this is your database. */
export const ORDERS = new Map([
  ["1001", { item: "Desk lamp", status: "shipped, and due on Friday", cents: 4200 }],
  ["1002", { item: "Standing desk", status: "delivered", cents: 48_900 }],
]);
