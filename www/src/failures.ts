// Failures, in words for a person.

import { type Cause, StaylineError } from "stayline/client";
import { sentence } from "./format.ts";

/** The refusals whose own words are for a programmer. */
const REFUSALS: Record<string, string> = {
  busy: "The agent is still answering. Try again when it has finished.",
  queue_full: "Too many messages are waiting. Send this one when the agent has caught up.",
};

export const explain = (error: Error): string =>
  (error instanceof StaylineError && REFUSALS[error.code]) || sentence(error.message);

/** Why a model call failed. */
export const CAUSES: Record<Cause, string> = {
  credentials: "The model's provider refused the agent's credentials.",
  quota: "The agent has used up its quota with the model's provider.",
  rate: "The model's provider had too many requests.",
  context: "The conversation did not fit in the model's context window.",
  outage: "The model's provider had an outage, or could not be reached.",
  silence: "The model said nothing for too long.",
  rejected: "The model's provider rejected the request. The server's log says why.",
  filtered: "The provider's content filter stopped the answer.",
  garbled: "The model's answer was empty, broken off or malformed.",
  length: "The model's answer was cut off by its output limit.",
  oversize: "The model's answer was too long, or had too many tool calls.",
  output: "The model's answer did not fit the output schema.",
  setup: "The agent's model is not set up correctly. The server's log says more.",
  restarts: "The server restarted during the call.",
  memory: "The server had no memory to spare.",
  meters: "The usage limit could not be checked.",
  tool: "A tool gave a protocol error.",
};
