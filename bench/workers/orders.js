// The read tool that both MCP peers serve.

import { z } from "zod";

export const description = "Look up an order";
export const inputSchema = z.object({ order: z.string() });
export const lookUp = ({ order }) => `Order ${order} has shipped.`;
