// Each way for a request to fail, as a `StaylineError`.

import type { Refusal } from "../protocols/wire.ts";
import { StaylineError } from "../shared/error.ts";
import { readJson } from "./body.ts";

/** The wait that a refusal's `Retry-After` asked for. */
export const retryAfterMs = new WeakMap<StaylineError, number>();

export function disconnected(cause: unknown): StaylineError {
  const error = "the connection to the agent failed";
  return new StaylineError({ status: 0, code: "network", error }, { cause });
}

/** An answer from something other than the agent, such as a proxy or a sign-in page. */
export function unexpected({ status }: Response): StaylineError {
  const error = `the answer, with status ${status}, is not the agent's`;
  return new StaylineError({ status, code: "unexpected_response", error });
}

export async function refusal(response: Response, silenceMs: number): Promise<StaylineError> {
  const { error, code }: Partial<Refusal> = Object(
    await readJson(response, silenceMs).catch(() => null),
  );
  if (typeof error !== "string" || typeof code !== "string") return unexpected(response);
  const refused = new StaylineError({ status: response.status, code, error });
  const seconds = Number(response.headers.get("retry-after"));
  if (seconds > 0) retryAfterMs.set(refused, seconds * 1000);
  return refused;
}

/** Whether a retry of the same request is likely to work. */
export function isTransient(error: StaylineError): boolean {
  return [0, 502, 503, 504].includes(error.status) || isTurnedAway(error);
}

/** Whether the agent had no room for the request, and so did nothing. */
export function isTurnedAway({ code }: StaylineError): boolean {
  return ["too_many_readers", "memory_share"].includes(code);
}
