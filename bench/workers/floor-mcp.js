// The checks that the specification demands of a call, and the tool's own schema. No server that
// follows it can do less.

import { refuseStranger } from "./common.js";
import { lookUp, newSchema } from "./orders.js";

const schema = newSchema();

async function answer(request) {
  const { id, method, params } = await request.json();
  const { headers } = request;
  const agrees =
    headers.get("origin") === null &&
    headers.get("mcp-protocol-version") ===
      params._meta["io.modelcontextprotocol/protocolVersion"] &&
    headers.get("mcp-method") === method &&
    headers.get("mcp-name") === params.name;
  if (!agrees) return new Response(null, { status: 400 });
  const content = [{ type: "text", text: lookUp(schema.parse(params.arguments)) }];
  return Response.json({ jsonrpc: "2.0", id, result: { resultType: "complete", content } });
}

export default { fetch: (request, env) => refuseStranger(request, env) ?? answer(request) };
