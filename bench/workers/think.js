// Cloudflare's durable agent loop, with `session.chat` relayed as server-sent events.

import { DurableObject } from "cloudflare:workers";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { ThinkHarness } from "agents/harness/think";
import { Lifecycle } from "agents/lifecycle";
import { EVENT_STREAM, front, SYSTEM } from "./common.js";

const encoder = new TextEncoder();

export class Session extends DurableObject {
  harness = new ThinkHarness({
    system: SYSTEM,
    model: createOpenAICompatible({
      name: "scripted",
      baseURL: this.env.MODEL_URL,
      apiKey: this.env.MODEL_KEY,
      includeUsage: true,
    }).chatModel(this.env.MODEL),
  });

  lifecycle = Lifecycle.install(this).use(this.harness);

  async onRequest(request) {
    const session = this.harness.session();
    if (request.method === "GET") return Response.json({ executing: await session.busy() });

    const { prompt } = await request.json();
    const events = new ReadableStream({
      async start(controller) {
        const send = (event, json) =>
          controller.enqueue(encoder.encode(`event: ${event}\ndata: ${json}\n\n`));
        await session.chat(prompt, {
          onEvent: (json) => send("chunk", json),
          onDone: () => send("complete", "{}"),
          onError: (message) => send("error", JSON.stringify({ message })),
        });
        controller.close();
      },
    });
    return new Response(events, EVENT_STREAM);
  }
}

export default front;
