// Stripe's own SDK, pointed at the test's server.

import { env } from "cloudflare:workers";
import Stripe from "./node_modules/stripe/esm/stripe.esm.worker.js";

export default class extends Stripe {
  constructor(key, settings) {
    super(key, { ...settings, protocol: "http", host: "127.0.0.1", port: env.STRIPE_PORT });
  }
}
