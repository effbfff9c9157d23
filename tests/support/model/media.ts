// The images and documents of a request, in the parts that chat completions would have for them.

import { dataUrl, type Found, inspect } from "../media.ts";
import type { Wire } from "./completion.ts";
import { type ChatMessage, demand, type Part } from "./rules.ts";

export const IMAGES = ["image/jpeg", "image/png", "image/gif", "image/webp"];
export const PDF = "application/pdf";

/** A page is read as text and as a picture. */
const PAGE_TOKENS = 2000;

export interface Media extends Found {
  data: Buffer;
  name?: string;
}

/** The images and documents in these messages, in order. */
export const mediaOf = (...messages: ChatMessage[]): Media[] =>
  messages
    .flatMap(({ content }) => (Array.isArray(content) ? content : []))
    .filter(({ type }) => type !== "text")
    .map(({ image_url, file }) => ({
      ...open(image_url?.url ?? file?.file_data),
      ...(file?.filename && { name: file.filename }),
    }));

/** Throws unless `url` holds one of `types` in canonical Base64, and says truly which. */
function open(url: unknown, types = [...IMAGES, PDF, "text/plain"]): Media {
  const [head, mediaType = ""] = /^data:([^;,]+);base64,/.exec(`${url}`) ?? [];
  demand(head, "Invalid image or file: expected a Base64 data URL");
  demand(types.includes(mediaType), `unsupported media type ${mediaType}: expected ${types}`);
  const base64 = `${url}`.slice(head?.length);
  const data = Buffer.from(base64, "base64");
  demand(base64 && data.toString("base64") === base64, "invalid base64 data in image or file");
  const found = mediaType === "text/plain" ? { mediaType } : inspect(data);
  demand(found?.mediaType === mediaType, `the image or file is not ${mediaType}`);
  return { ...found, mediaType, data };
}

export function imagePart(url: string): [Part, Media] {
  return [{ type: "image_url", image_url: { url } }, open(url, IMAGES)];
}

export function filePart(file_data: string, filename?: string, types = [PDF]): [Part, Media] {
  return [{ type: "file", file: { filename, file_data } }, open(file_data, types)];
}

export const textFilePart = (text: string, name?: string): Part =>
  filePart(dataUrl("text/plain", Buffer.from(text)), name, ["text/plain"])[0];

/** An image as OpenAI takes it, in chat completions and in Responses. */
export function openAiImage(url: string, detail: unknown): Part {
  const details = [undefined, "auto", "low", "high", "original"];
  demand(details.includes(detail as string), `Invalid image detail: ${detail}`);
  const [part, { data, pages = 1 }] = imagePart(url);
  demand(pages === 1, "You uploaded an unsupported image: a GIF must not be animated");
  demand(data.length <= 20 * 2 ** 20, "You uploaded an unsupported image: it is over 20 MB");
  return part;
}

/** Refuses a field that the SDK's type for `part` lacks. */
export function only(part: Wire, ...fields: string[]): void {
  const extra = Object.keys(part).find((field) => !fields.includes(field));
  demand(!extra, `${extra}: Extra inputs are not permitted`);
}

/** Content with nothing but text is a string, as scripts expect. */
export const contentOf = (parts: Part[], between: string): string | Part[] =>
  parts.every(({ type }) => type === "text") ? parts.map(({ text }) => text).join(between) : parts;

/** Four bytes of text make a token. So does each 28 px square of an image, up to 1,568. */
export function promptTokens(messages: ChatMessage[]): number {
  const text = JSON.stringify(messages, (key, value) =>
    key === "image_url" || key === "file_data" ? undefined : value,
  );
  const costs = mediaOf(...messages).map(
    ({ mediaType, data, width = 1, height = 1, pages = 1 }) => {
      if (mediaType === PDF) return pages * PAGE_TOKENS;
      if (mediaType === "text/plain") return Math.ceil(data.length / 4);
      return Math.min(1568, Math.ceil(width / 28) * Math.ceil(height / 28));
    },
  );
  return costs.reduce((sum, cost) => sum + cost, Math.ceil(text.length / 4));
}
