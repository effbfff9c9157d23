// Passes the model's bytes through untouched: what the platform itself costs.

import { callModel, EVENT_STREAM, front } from "./common.js";

export class Session {
  constructor(_state, env) {
    this.env = env;
  }

  async fetch(request) {
    if (request.method === "GET") return Response.json({ executing: false });
    const { prompt } = await request.json();
    const { body } = await callModel(this.env, prompt);
    return new Response(body, EVENT_STREAM);
  }
}

export default front;
