// A Worker of its own. Deploying the app in front of it then interrupts no turn.

import { agent } from "./agent.ts";

export const { Session, Directory } = agent;
export default { fetch: agent.fetch };
