import { after } from "node:test";
import { type Browser, chromium } from "playwright-core";

/** Headless Chromium, closed when the test file ends. `need_chromium` in scripts/setup finds it. */
export async function startBrowser(): Promise<Browser> {
  const browser = await chromium.launch({
    executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium",
  });
  after(() => browser.close());
  return browser;
}
