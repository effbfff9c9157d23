import { createHttpTransport } from "stayline";
import { front } from "./common.js";
import { SuppliedSession } from "./supplied.js";

export class Session {
  #app;

  async fetch(request) {
    this.#app ??= await start(new URL(request.url).pathname.split("/", 3).join("/"));
    return this.#app.fetch(request);
  }
}

async function start(basePath) {
  const admission = { open: true, openReason: "The front has checked the token" };
  const transport = createHttpTransport({ basePath, admission });
  transport.attach(new SuppliedSession());
  await transport.start();
  return transport.getApp();
}

export default front;
