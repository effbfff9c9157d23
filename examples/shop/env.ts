import type { Payments } from "./payments.ts";
import type { Tokens } from "./people.ts";

export interface Env extends Tokens {
  MODEL_URL: string;
  MODEL_KEY?: string;
  MODEL: string;
  /** How long the model may say nothing, for one that is slow. */
  SILENCE_MS?: string;
  /** Set this to log failures in full. They may quote prompts. */
  VERBOSE?: string;
  PAYMENTS: DurableObjectNamespace<Payments>;
  RATE_LIMIT: RateLimit;
}

export const payments = (env: Env) => env.PAYMENTS.getByName("shop");
