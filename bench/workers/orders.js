// The read tool that the MCP peers serve.

import { z } from "zod";

export const description = "Look up an order";
export const newSchema = () => z.object({ order: z.string() });
export const lookUp = ({ order }) => `Order ${order} has shipped.`;
