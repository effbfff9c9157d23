// Sends a supplied session's events on with `streamSSE`.

import { Hono } from "hono";
import { streamSSE } from "hono/streaming";
import { front } from "./common.js";
import { SuppliedSession } from "./supplied.js";

const app = new Hono().post("/sessions/:name/submit", async (c) => {
  const { session } = c.env;
  const { prompt } = await c.req.json();
  return streamSSE(c, async (stream) => {
    let written;
    const send = (event, data) => {
      written = stream.writeSSE({ event, data: JSON.stringify(data) });
    };
    session.on("text_delta", (delta) => send("text_delta", { delta }));
    session.on("complete", (result) => send("complete", result));
    await session.submit(prompt);
    await written;
    session.off("text_delta");
    session.off("complete");
  });
});

export class Session {
  session = new SuppliedSession();

  fetch(request) {
    return app.fetch(request, this);
  }
}

export default front;
