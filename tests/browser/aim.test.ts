// No button that decides takes a press that was aimed at what used to be in its place.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { setTimeout } from "node:timers/promises";
import type { Locator, Page } from "playwright-core";
import { type Person, STAFF, toolCalls, until } from "../support/app.ts";
import { startBrowser } from "../support/browser.ts";
import {
  DECISION,
  freeze,
  linkFor,
  refuseOnce,
  rowsOf,
  shows,
  startConsoleApp,
  visit,
} from "../support/console.ts";

const app = await startConsoleApp({ moreTools: true, limits: { graceMs: 1 } });
const browser = await startBrowser();

interface Spot {
  x: number;
  y: number;
}

const button = (within: Page | Locator, name: string): Locator =>
  within.getByRole("button", { name, exact: true });

async function centreOf(target: Locator): Promise<Spot> {
  const box = await target.boundingBox();
  assert(box);
  return { x: box.x + box.width / 2, y: box.y + box.height / 2 };
}

async function isOver(target: Locator, { x, y }: Spot): Promise<boolean> {
  const box = await target.boundingBox();
  return !!box && x > box.x && x < box.x + box.width && y > box.y && y < box.y + box.height;
}

for (const device of ["phone", "desktop"] as const) {
  /** A screen whose clock moves only when the test says. */
  async function open(person: Person, route: string) {
    const page = await visit(browser, `${app.server.url}/health`, device);
    await freeze(page);
    await page.goto(linkFor(person, route));

    async function pressAt({ x, y }: Spot): Promise<void> {
      if (device === "desktop") return page.mouse.click(x, y);
      // Sooner, and the browser would count it as part of a double tap.
      await setTimeout(450);
      await page.touchscreen.tap(x, y);
    }

    /** Presses as someone does who has looked, and gives where. */
    async function aimAt(target: Locator): Promise<Spot> {
      await target.scrollIntoViewIfNeeded();
      await page.clock.runFor(1000);
      const spot = await centreOf(target);
      await pressAt(spot);
      return spot;
    }

    /** Presses a spot after each of these waits, and asserts that nothing comes of it. */
    async function pressInVain(spot: Spot, card: Locator, ...waits: number[]): Promise<void> {
      for (const ms of waits) {
        await page.clock.runFor(ms);
        await pressAt(spot);
        assert.equal(await card.locator(".notice").count(), 0);
        await shows(page, "That had just moved.");
      }
    }

    return { page, pressAt, aimAt, pressInVain };
  }

  /** The same, on the oldest item of an inbox that has `count`. */
  async function openItem(person: Person, count = 1) {
    const items = await person.listed("/inbox", count);
    const [{ id }] = items.sort((a, b) => a.createdAt - b.createdAt);
    return open(person, `inbox/${id}`);
  }

  describe(`on a ${device}`, () => {
    for (const [kind, name, ending] of [
      ["an approval", "Approve", "This is approved"],
      ["an unknown outcome", "It happened", "This is settled: it happened."],
    ]) {
      test(`${kind} that comes under the last press, when a card is dismissed, is not decided`, async () => {
        const { staff, operator, customer } = app.tenant();
        const person = name === "Approve" ? staff : operator;
        for (const cents of [1, 2, 3]) {
          const chat = customer(person === staff && STAFF);
          if (person === operator) chat.holdTools();
          await chat.call("hasty_pay", { cents });
        }
        const { page, aimAt, pressInVain } = await openItem(person, 3);
        const card = page.getByRole("article");
        await aimAt(button(card, name));

        for (const waits of [[450, 450, 900, 900], [60_000]]) {
          await shows(card, ending);
          const spot = await aimAt(button(card, "Next"));
          await card.getByText(ending).waitFor({ state: "detached" });
          assert(await isOver(button(card, name), spot));

          await pressInVain(spot, card, ...waits);
          await aimAt(button(card, name));
        }
        await shows(card, ending);
      });
    }

    test("a button that an error had covered takes no press meant for the error", async () => {
      const { staff, customer } = app.tenant();
      await customer(STAFF).call("pay", { cents: 1 });
      const { page, aimAt, pressInVain } = await openItem(staff);
      const card = page.getByRole("article");
      await refuseOnce(page, DECISION, 500);
      const spot = await aimAt(button(card, "Approve"));
      await button(card, "Back").press("Enter");
      await card.getByRole("alert").waitFor({ state: "detached" });
      await pressInVain(spot, card, 5000);
    });

    test("a button that a discarded edit moves under the last press is not decided", async () => {
      const { staff, customer } = app.tenant();
      await customer(STAFF).call("payout", { order: "1001", cents: 1 });
      const { page, aimAt, pressInVain } = await openItem(staff);
      const card = page.getByRole("article");
      // At this width, an edit's buttons take two lines.
      await page.setViewportSize({ width: 320, height: 740 });
      await aimAt(button(card, "Edit"));
      await card.getByLabel("cents").fill("2");
      const spot = await aimAt(button(card, "Discard edits"));
      assert(await isOver(button(card, "Approve"), spot));
      await pressInVain(spot, card, 5000);
    });

    test("a request that the server adds under the last press is not decided", async () => {
      const { staff, customer } = app.tenant();
      await customer(STAFF).call("pay", { cents: 1 });
      const first = await staff.item();
      const { page, pressAt, pressInVain } = await openItem(staff);
      const card = page.getByRole("article");
      // The notice that a link signed in goes with a reload, and would move the cards.
      await card.waitFor();
      await page.reload();
      const spot = await centreOf(button(card, "Approve"));
      await staff.decide(first, false);
      await staff.listed("/inbox", 0);
      await button(card, "Next").press("Enter");
      await shows(page, "Nothing waits on you");
      await pressAt(spot);

      await customer(STAFF).call("pay", { cents: 2 });
      await rowsOf(page).waitFor();
      await page.clock.runFor(100);
      // A phone opens nothing by itself.
      if (device === "phone") await page.keyboard.press("j");
      await button(card, "Approve").waitFor();
      assert(await isOver(button(card, "Approve"), spot));
      await pressInVain(spot, card, 5000);
    });

    test("in a chat, a prompt that takes the place of the last is not answered", async () => {
      const chat = app.tenant().customer("caller");
      const pay = (cents: number) => toolCalls({ name: "pay", args: { cents } });
      // Only a thread that fills the screen keeps its end in one place.
      chat.script.reply(["A line.\n\n".repeat(30), pay(1)], pay(2), "Done.");
      await (await chat.submit("Pay twice", { detach: true, receivePrompts: true })).until(
        "permission_request",
      );
      const { page, aimAt, pressInVain } = await open(chat.owner, `chat/${chat.script.id}`);
      const card = (cents: number) => page.locator(".prompt", { hasText: `"cents": ${cents}` });
      const spot = await aimAt(button(card(1), "Approve"));
      await card(2).waitFor();
      await until(() => isOver(button(card(2), "Approve"), spot));

      await pressInVain(spot, card(2), 5000);
      await aimAt(button(card(2), "Deny"));
      await page.clock.resume();
      await shows(page, "Done.");
      assert.deepEqual(
        chat.runs.map(({ input }) => input.cents),
        [1],
      );
    });
  });
}
