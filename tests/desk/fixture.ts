import type { App, Chat, Json, Person } from "../support/app.ts";

export const LOOK = { name: "look", args: { order: "A1" } };
export const TO_STAFF = { handOff: { role: "staff", summary: "A broken chair" } };

/** A tenant with two staff, and a customer whose next tool call hands off. */
export function deskIn(app: App) {
  const tenant = app.tenant();
  const chat = tenant.customer();
  chat.act = () => TO_STAFF;
  return { ...tenant, chat, sam: tenant.staff, sue: app.person(tenant.id, "sue", ["staff"]) };
}

/** The same, once the customer has been handed off. */
export async function handedOff(app: App) {
  const desk = deskIn(app);
  const { taskId, events } = await desk.chat.call(LOOK.name, LOOK.args);
  return { ...desk, taskId, events, item: await desk.sam.item() };
}

export const claim = (who: Person, { id }: Json, name?: string) =>
  who.post(`/inbox/${id}/claim`, { name });

export const say = (who: Person, { id }: Json, text: string, key?: string) =>
  who.post(`/inbox/${id}/messages`, { text }, key ? { "idempotency-key": key } : {});

export const release = (who: Person, { id }: Json) => who.post(`/inbox/${id}/release`);

/** What people have said, each as `who: words`. */
export const spoken = (messages: Json[]): string[] =>
  messages
    .filter(
      ({ role, content }) =>
        ["user", "assistant"].includes(role) && content && !content.includes("<calls>"),
    )
    .map(({ role, author, content }) => `${author?.name ?? author?.type ?? role}: ${content}`);

export const modelCalls = ({ script }: Chat): number => script.requests.length;
