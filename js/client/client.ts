import type { Me, Meter, SessionItem, UsageTotal } from "../protocols/wire.ts";
import { Audit } from "./audit.ts";
import { Callers } from "./callers.ts";
import { Grants } from "./grants.ts";
import { Inbox } from "./inbox.ts";
import { List } from "./list.ts";
import type { CallOptions, ClientOptions } from "./options.ts";
import { Session } from "./session.ts";
import { Tasks } from "./tasks.ts";
import { Transport } from "./transport.ts";

export interface Client {
  /** Who the caller is, and which protocols are served. */
  me(options?: CallOptions): Promise<Me>;
  /** One conversation, `default` unless you name it. It exists from its first message. */
  session(name?: string): Session;

  /** The caller's sessions, the last active first. */
  sessions: List<SessionItem>;
  tasks: Tasks;
  /** What the caller may decide, oldest first. */
  inbox: Inbox;
  /** Each write, newest first. It needs the role `operator`. */
  audit: Audit;
  /** Other callers' conversations. It needs one of the agent's `supportRoles`. */
  callers: Callers;
  /** The tools that the caller allowed with `allow-project`. */
  grants: Grants;
  /** The 100 fullest quotas and budgets. It needs the role `operator`. */
  meters: List<Meter>;
  /** Daily totals, newest first. It needs the role `operator`, and an agent with `usage: true`. */
  usage(filter?: UsageFilter): List<UsageTotal>;
}

export interface UsageFilter {
  /** `model` unless you say. */
  by?: "model" | "caller";
  /** The first day, in UTC, such as `2027-01-31`. */
  from?: string;
  /** The last day. */
  to?: string;
}

/** A client for one agent, as one caller. */
export function createClient(options: ClientOptions): Client {
  const transport = new Transport(options);
  return {
    me: (options) => transport.get(["me"], options),
    session: (name = "default") => new Session(transport, name),

    sessions: new List(transport, ["sessions"]),
    tasks: new Tasks(transport),
    inbox: new Inbox(transport, ["inbox"]),
    audit: new Audit(transport),
    callers: new Callers(transport),
    grants: new Grants(transport, ["grants"]),
    meters: new List(transport, ["meters"]),
    usage: (filter) => new List(transport, ["usage"], { ...filter }),
  };
}
