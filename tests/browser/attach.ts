// The ways in which a person gives a page a file.

import type { Page } from "playwright-core";

export interface Given {
  name: string;
  mimeType: string;
  buffer: Buffer;
}

export const given = (name: string, mimeType: string, bytes: Buffer | string): Given => ({
  name,
  mimeType,
  buffer: Buffer.from(bytes),
});

/** Picks these files in the dialog that `open` brings up. */
export async function choose(page: Page, open: () => Promise<void>, ...files: Given[]) {
  // Playwright starts to intercept dialogs in the background, and a key press can overtake that.
  const [chooser] = await Promise.all([
    page.waitForEvent("filechooser"),
    page.evaluate("0").then(open),
  ]);
  await chooser.setFiles(files);
}

/** Fires an event that carries `file` at the focus, and gives whether the page took it. */
export function fire(
  page: Page,
  type: "paste" | "dragover" | "drop",
  { name, mimeType, buffer }: Given,
  texts: Record<string, string> = {},
): Promise<boolean> {
  const facts = JSON.stringify([type, name, mimeType, [...buffer], texts]);
  return page.evaluate(`(([type, name, mimeType, bytes, texts]) => {
    const data = new DataTransfer();
    data.items.add(new File([new Uint8Array(bytes)], name, { type: mimeType }));
    for (const entry of Object.entries(texts)) data.setData(...entry);
    const init = { bubbles: true, cancelable: true, clipboardData: data, dataTransfer: data };
    const event = new (type === "paste" ? ClipboardEvent : DragEvent)(type, init);
    return !document.activeElement.dispatchEvent(event);
  })(${facts})`);
}

/** Waits for this image to be drawn, and gives its own width and height. */
export async function drawn(page: Page, name: string): Promise<number[]> {
  const image = page.getByRole("img", { name, exact: true }).last();
  await image.scrollIntoViewIfNeeded();
  return image.evaluate(async (it) => {
    await it.decode();
    return [it.naturalWidth, it.naturalHeight];
  });
}

/** Limits the page's uploads to this many bytes a second, or with -1 lifts the limit. */
export async function throttle(page: Page): Promise<(rate: number) => Promise<unknown>> {
  const devtools = await page.context().newCDPSession(page);
  await devtools.send("Network.enable");
  const rest = { offline: false, latency: 0, downloadThroughput: -1 };
  return (uploadThroughput) =>
    devtools.send("Network.emulateNetworkConditions", { ...rest, uploadThroughput });
}
