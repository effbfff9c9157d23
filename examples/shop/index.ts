import { env as settings } from "cloudflare:workers";
import { createShop } from "./agent.ts";
import { type Env, payments } from "./env.ts";
import { whoIs } from "./people.ts";

const { SILENCE_MS } = settings as Env;
const agent = createShop(SILENCE_MS ? { silenceMs: Number(SILENCE_MS) } : {});

/** An operator's window on the payment service, to try out what happens when it hangs. */
async function paymentDesk(request: Request, env: Env, path: string): Promise<Response> {
  if (!whoIs(request, env)?.roles?.includes("operator")) {
    return Response.json({ error: "unauthorized" }, { status: 401 });
  }
  if (request.method === "POST" && path === "/payments/hang") await payments(env).hangOnce("found");
  if (request.method === "POST" && path === "/payments/lose") await payments(env).hangOnce("lost");
  return Response.json({
    ledger: await payments(env).ledger(),
    bills: await payments(env).bills(),
  });
}

export { Payments } from "./payments.ts";
export const { Session, Directory } = agent;

export default {
  fetch(request: Request, env: Env): Promise<Response> {
    const { pathname } = new URL(request.url);
    return pathname.startsWith("/payments")
      ? paymentDesk(request, env, pathname)
      : agent.fetch(request, env);
  },
};
