// Answers a call and checks only its token: what the platform itself costs.

import { refuseStranger } from "./common.js";
import { lookUp } from "./orders.js";

async function answer(request) {
  const { id, params } = await request.json();
  const content = [{ type: "text", text: lookUp(params.arguments) }];
  return Response.json({ jsonrpc: "2.0", id, result: { resultType: "complete", content } });
}

export default { fetch: (request, env) => refuseStranger(request, env) ?? answer(request) };
