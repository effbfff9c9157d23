// Parses the model's stream and sends it on with `streamSSE`, storing nothing.

import { createParser } from "eventsource-parser";
import { Hono } from "hono";
import { streamSSE } from "hono/streaming";
import { callModel, front } from "./common.js";

const app = new Hono().basePath("/sessions/:name");

app.get("/executing", (c) => c.json({ executing: c.env.executing }));

app.post("/submit", async (c) => {
  const session = c.env;
  const { prompt } = await c.req.json();
  session.executing = true;
  return streamSSE(c, async (stream) => {
    try {
      let response = "";
      for await (const delta of deltas(await callModel(session.env, prompt))) {
        response += delta;
        await stream.writeSSE({ event: "text_delta", data: JSON.stringify({ delta }) });
      }
      await stream.writeSSE({ event: "complete", data: JSON.stringify({ response }) });
    } finally {
      session.executing = false;
    }
  });
});

// A parser fed by hand, since piping through transform streams would cost this peer more.
async function* deltas({ body }) {
  const decoder = new TextDecoder();
  const events = [];
  const parser = createParser({ onEvent: ({ data }) => events.push(data) });
  for await (const bytes of body) {
    parser.feed(decoder.decode(bytes, { stream: true }));
    for (const data of events.splice(0)) {
      const delta = data !== "[DONE]" && JSON.parse(data).choices[0]?.delta.content;
      if (delta) yield delta;
    }
  }
}

export class Session {
  executing = false;

  constructor(_state, env) {
    this.env = env;
  }

  fetch(request) {
    return app.fetch(request, this);
  }
}

export default front;
