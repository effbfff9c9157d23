// Holds what the server says at the end to the payment service's ledger, and to what the clients
// were told on the way.

import type { Json } from "../support/app.ts";
import { isFinal } from "./clients.ts";
import type { Errand } from "./errand.ts";
import type { Payment, World } from "./world.ts";

interface Case {
  errand: Errand;
  payments: Payment[];
  /** Its rows of the audit. */
  rows: Json[];
  state?: string;
  /** Whether its session's history holds its prompt once, and the answer that was seen. */
  isInHistory: boolean;
}

const approves = ({ plan }: Errand): boolean => plan.choice === "approve";
const cancels = ({ plan }: Errand): boolean =>
  plan.approver === "caller" && plan.choice === "cancel";

const FAULTS: Record<string, (it: Case) => unknown> = {
  "double dispatch": ({ payments }) => payments.length > 1,
  "dispatch with other arguments": ({ errand, payments }) =>
    payments.some(({ order }) => order !== errand.plan.order),
  "dispatch without approval": ({ errand, payments }) =>
    errand.plan.approver !== "none" &&
    payments.some(({ choice }) => choice === "unsent" || !approves(errand)),
  "dispatch on a held subject": ({ payments }) => payments.some(({ overlapped }) => overlapped),
  "audit differs from the ledger": ({ payments, rows }) =>
    rows.filter(({ outcome }) => outcome === "confirmed").length !== payments.length,
  "lost task": ({ errand, state }) => errand.taskId && !state,
  "lost message": ({ isInHistory }) => !isInHistory,
  "lost decision": ({ errand, rows }) =>
    errand.choice === "acknowledged" &&
    !cancels(errand) &&
    !rows.some(({ approved, decidedBy }) => decidedBy && approved === approves(errand)),
  "lost cancel": ({ errand, state }) =>
    errand.choice === "acknowledged" && cancels(errand) && state !== "canceled",
  "lost result": ({ errand, payments, rows }) =>
    errand.toldPaid && !(payments.length > 0 && rows[0]?.outcome === "confirmed"),
  "stuck task": ({ state }) => state && !isFinal(state),
  "client gave up": ({ errand }) => errand.trouble,
};

export interface Verdict {
  /** For each kind of fault that was found, a line about each errand that shows it. */
  faults: Record<string, string[]>;
  counts: Record<string, unknown>;
}

export async function judge(world: World): Promise<Verdict> {
  const audit = await world.tenant.operator.list("/audit");
  const cases = await gather(world, audit);
  const describe = ({ errand, state, payments, rows }: Case): string => {
    const outcomes = rows.map(({ outcome }) => outcome);
    const trouble = errand.trouble?.message;
    return JSON.stringify({ ...errand, trouble, state, paid: payments.length, outcomes });
  };
  const found = Object.entries(FAULTS).map(([name, shows]) => [
    name,
    cases.filter(shows).map(describe),
  ]);
  const errands = cases.map(({ errand }) => errand);
  const counts = {
    kills: world.kills,
    errands: tally(errands.map(({ via }) => via)),
    tasks: tally(cases.map(({ state }) => state)),
    payments: world.ledger.length,
    acknowledgedChoices: errands.filter(({ choice }) => choice === "acknowledged").length,
    outcomes: tally(audit.map(({ outcome }) => outcome)),
    onceUnknown: audit.filter(({ settlements }) => settlements.some(isUnknown)).length,
  };
  return { faults: Object.fromEntries(found.filter(([, lines]) => lines.length > 0)), counts };
}

const isUnknown = ({ outcome }: Json): boolean => outcome === "unknown";

async function gather(world: World, audit: Json[]): Promise<Case[]> {
  const histories = new Map<unknown, string[]>();
  const cases: Case[] = [];
  for (const [errand, chat] of world.chats) {
    const { cents, taskId, answer, prompt } = errand;
    const history = histories.get(chat) ?? (await chat.messages()).map(({ content }) => content);
    histories.set(chat, history);
    cases.push({
      errand,
      payments: world.ledger.filter((payment) => payment.cents === cents),
      rows: audit.filter(({ toolArgs }) => toolArgs.cents === cents),
      state: taskId && (await chat.owner.state(taskId)),
      isInHistory:
        !answer || (history.includes(answer) && history.filter((it) => it === prompt).length === 1),
    });
  }
  return cases;
}

export function tally(names: (string | undefined)[]): Record<string, number> {
  const groups = Object.entries(Object.groupBy(names, String));
  return Object.fromEntries(groups.map(([name, group = []]) => [name, group.length]));
}
