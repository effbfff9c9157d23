import { env } from "cloudflare:workers";
import type { Caller, Json } from "stayline";

interface Asker {
  caller?: Caller;
  context?: Json;
}

/** Asks the service in the test process, and throws if it says to. */
export async function service(topic: string, { caller, context }: Asker, fields?: object) {
  const body = JSON.stringify({ topic, caller, context, ...fields });
  const reply = JSON.parse(await (await fetch(env.SERVICE_URL, { method: "POST", body })).text());
  if (reply.crash) throw new Error(reply.crash);
  return reply;
}
