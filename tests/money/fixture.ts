import { type Chat, type Json, until } from "../support/app.ts";

export const DAY = 86_400_000;

export const payout = (cents: number, order = "1001") => ({
  name: "payout",
  args: { order, cents },
});

/** Runs a turn whose model pays out. */
export const payOut = (chat: Chat, cents: number, order?: string) =>
  chat.call("payout", payout(cents, order).args);

export const paid = (chat: Chat): number[] => chat.runs.map(({ input }) => input.cents);

export const stepsOf = ({ steps }: Json): string[] =>
  steps.map(({ type, by, surface }: Json) => [type, by, surface].filter(Boolean).join(" "));

/** A count, once it has stopped growing. */
export async function steady(read: () => Promise<number>): Promise<number> {
  let last = -1;
  await until(
    async () => {
      const before = last;
      last = await read();
      return last === before;
    },
    { everyMs: 300 },
  );
  return last;
}
