// What the host itself says over HTTP.

import process from "node:process";
import { streamOf } from "./tether.ts";

const COMMENT = new TextEncoder().encode(":\n\n");

/** Bun sends no headers before a body's first bytes, and the first event may be long in coming. */
export function opened(response: Response): Response {
  if (process.versions.bun && response.headers.get("content-type") === "text/event-stream") {
    streamOf(response)?.write(COMMENT);
  }
  return response;
}

export function unavailable(): Response {
  return Response.json(
    { error: "the agent is restarting; try again", code: "unavailable" },
    { status: 503, headers: { "retry-after": "1", "cache-control": "no-store" } },
  );
}
