// The console in a browser, and what must hold on every page of it.

import assert from "node:assert/strict";
import { join } from "node:path";
import { after } from "node:test";
import { setTimeout } from "node:timers/promises";
import axe from "axe-core";
import type { Browser, Locator, Page } from "playwright-core";
import type { Settings } from "../workers/agent.ts";
import { type App, type Person, startApp } from "./app.ts";
import { bundleForHost } from "./hosts.ts";

const worker = bundleForHost(new URL("../workers/console.ts", import.meta.url));

const WIDTHS = { desktop: { width: 1100, height: 720 }, phone: { width: 360, height: 740 } };

/** Colour depends on the scheme and layout on the width, so the first two cover all four. */
const LOOKS = [
  ["phone", "dark"],
  ["desktop", "light"],
  ["phone", "light"],
  ["desktop", "dark"],
] as const;

export const startConsoleApp = (settings?: Settings): Promise<App> => startApp(settings, worker);

/** The link that opens a screen of the console as this person. */
export function linkFor({ url, access }: Person, route: string): string {
  return `${new URL(url).origin}/console/#/${route}${route.includes("?") ? "&" : "?"}token=${encodeURIComponent(access.token ?? "")}`;
}

/**
 * Opens `url` in a browser context of its own. When the test ends, the page must have thrown
 * nothing, broken no rule of its policy, and asked no other origin for anything.
 */
export async function visit(
  browser: Browser,
  url: string,
  device: keyof typeof WIDTHS = "desktop",
): Promise<Page> {
  const hasTouch = device === "phone";
  const context = await browser.newContext({ viewport: WIDTHS[device], hasTouch, locale: "en-US" });
  context.setDefaultTimeout(Number(process.env.PATIENCE ?? 30_000));
  // Interception ends with the last route, and a request that starts just then is lost for good.
  await context.route("**/never-asked", (route) => route.abort());
  const faults: string[] = [];
  context.on("weberror", (thrown) => faults.push(thrown.error().message));
  context.on("console", (line) => {
    if (/Content Security Policy|Trusted/.test(line.text())) faults.push(line.text());
  });
  context.on("request", (request) => {
    if (new URL(request.url()).origin !== new URL(url).origin) faults.push(request.url());
  });
  after(async () => {
    await context.close();
    assert.deepEqual(faults, []);
  });
  const page = await context.newPage();
  await page.goto(url);
  return page;
}

/** Waits for this text to be on the screen. */
export function shows(within: Page | Locator, text: string | RegExp): Promise<void> {
  return within.getByText(text).filter({ visible: true }).first().waitFor();
}

export function press(within: Page | Locator, name: string): Promise<void> {
  return within.getByRole("button", { name, exact: true }).click();
}

export function follow(page: Page, name: string): Promise<void> {
  return page.getByRole("link", { name, exact: true }).last().click();
}

export async function say(page: Page, message: string): Promise<void> {
  const field = page.getByRole("textbox", { name: "Message" });
  await field.fill(message);
  await field.press("Enter");
}

/** Stops the page's timers, until `page.clock` runs or resumes them. */
export async function freeze(page: Page): Promise<void> {
  // Without a start, the pause would leap far enough to time out a request that has just begun.
  await page.clock.install();
  // The time to pause at must still be in the future when the page gets it.
  await page.clock.pauseAt(Date.now() + 30_000);
}

const REFUSALS = {
  429: { error: "too many requests", code: "rate_limited" },
  500: { error: "something broke", code: "internal" },
};

/** Has the next such request refused, as the agent would refuse it. */
export async function refuseOnce(
  page: Page,
  url: string | RegExp,
  status: 429 | 500,
): Promise<void> {
  await page.route(url, (route) => route.fulfill({ status, json: REFUSALS[status] }), { times: 1 });
}

/** Where a decision is sent. A reading of the item has a query, and is not matched. */
export const DECISION = /\/inbox\/(?!events$)[^/?]+$/;

/** The rows of the inbox's list. */
export const rowsOf = (page: Page): Locator =>
  page.getByRole("navigation", { name: "Inbox", includeHidden: true }).locator("li a");

/** Whether `target` is on the screen, neither scrolled out of its pane nor covered. */
export function isInView(target: Locator): Promise<boolean> {
  return target.evaluate((it) => {
    const { x, y, width, height } = it.getBoundingClientRect();
    return it.contains(it.ownerDocument.elementFromPoint(x + width / 2, y + height / 2));
  });
}

/** Gives the requests that the page makes from now on, as they come. */
export function requestsOf(page: Page): string[] {
  const urls: string[] = [];
  page.on("request", (request) => urls.push(request.url()));
  return urls;
}

/** Waits for the page to stop making requests. Playwright's own wait never ends beside a stream. */
export async function quiet(page: Page): Promise<void> {
  const requests = requestsOf(page);
  do {
    requests.length = 0;
    await setTimeout(400);
  } while (requests.length > 0);
}

/** Asserts that a page, whose clock is installed, asks for nothing while its timers run on. */
export async function assertIdle(page: Page): Promise<void> {
  await quiet(page);
  const requests = requestsOf(page);
  // Any longer, and the client would give up on a stream whose heartbeats keep real time.
  await page.clock.runFor(20_000);
  await setTimeout(100);
  assert.deepEqual(requests, []);
}

/** Hides or shows the tab, which a headless browser never does. */
export async function setHidden(page: Page, isHidden: boolean): Promise<void> {
  await page.evaluate(`
    Object.defineProperty(document, "hidden", { value: ${isHidden}, configurable: true });
    document.dispatchEvent(new Event("visibilitychange"));`);
}

/** Accepts the next `confirm`. */
export function agree(page: Page): void {
  page.once("dialog", (dialog) => dialog.accept());
}

/** Has the page read again what no stream tells of, as a return to its window does. */
export async function refocus(page: Page): Promise<void> {
  await page.evaluate("dispatchEvent(new Event('focus'))");
}

/** Presses Tab until the focus is on `target`. */
export async function tabTo(target: Locator): Promise<void> {
  await target.waitFor();
  for (let presses = 0; presses < 60; presses++) {
    if (await target.evaluate((it) => it.matches(":focus"))) return;
    await target.page().keyboard.press("Tab");
  }
  assert.fail(`The keyboard cannot reach ${target}`);
}

/** Asserts that the screen is accessible and fits. `SCREENSHOTS` names a folder to save it in. */
export async function inspect(page: Page, name: string): Promise<void> {
  const folder = process.env.SCREENSHOTS;
  const own = page.viewportSize();
  if (!(await page.evaluate("'axe' in window"))) await page.evaluate(axe.source);
  for (const [width, colorScheme] of LOOKS.slice(0, folder ? 4 : 2)) {
    const look = `${name}-${width}-${colorScheme}`;
    await page.setViewportSize(WIDTHS[width]);
    await page.emulateMedia({ colorScheme });
    if (folder) await page.screenshot({ path: join(folder, `${look}.png`), fullPage: true });
    const { violations } = await page.evaluate<axe.AxeResults>(
      "axe.run({ preload: false, resultTypes: ['violations'] })",
    );
    const found = violations.map(({ id, nodes }) => `${id}: ${nodes[0].html}`);
    assert.deepEqual(found, [], look);
    const overflows = await page.evaluate(
      "[...document.querySelectorAll('html, .scroller, .matter, .request')].some((it) => it.scrollWidth > it.clientWidth)",
    );
    assert.equal(overflows, false, `${look} scrolls sideways`);
  }
  if (own) await page.setViewportSize(own);
}
