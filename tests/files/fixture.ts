// What the tests of files share.

import assert from "node:assert/strict";
import { hash } from "node:crypto";
import { existsSync } from "node:fs";
import type { App, Chat, Client, Json, JsonResponse, Reply } from "../support/app.ts";
import { mediaOf, textOf, until } from "../support/app.ts";
import { holding, holdingBytes, storedObjects } from "../support/disk.ts";
import { gif, jpeg, pdf, png, webp } from "../support/media.ts";

export const STORES = { "its own storage": false, "a bucket": true };
export const MAKERS = {
  "image/jpeg": jpeg,
  "image/png": png,
  "image/gif": gif,
  "image/webp": webp,
  "application/pdf": pdf,
};
/** It begins as a ZIP file does. */
export const ARCHIVE = Buffer.concat([Buffer.from("PK\x03\x04"), Buffer.alloc(500)]);
export const MCP = { tools: ["look", "refund"], ask: true, secret: "s".repeat(32) };

export const sha256 = (bytes: Uint8Array | string): string => hash("sha256", bytes);
export const base64 = (bytes: Uint8Array | string): string => Buffer.from(bytes).toString("base64");

/** Becomes a `File` inside the Worker, or a `Blob` if it has no name. */
export const blob = (bytes: Uint8Array | string, name?: string, type?: string) => ({
  base64: base64(bytes),
  name,
  type,
});

/** A chat whose model gives these replies, and then "Noted." */
export function chatIn(app: App, ...replies: Reply[]): Chat {
  const chat = app.chat(...replies);
  chat.script.otherwise(() => "Noted.");
  return chat;
}

type Body = Uint8Array | string | ReadableStream;

/** Gives any answer. A stream is sent with no `Content-Length`. */
export async function post(
  session: Client,
  body: Body,
  name = "file",
  headers?: Record<string, string>,
): Promise<JsonResponse> {
  const init = { method: "POST", body, headers, duplex: "half" } as const;
  const response = await session.fetch(`/files?name=${encodeURIComponent(name)}`, init);
  return { status: response.status, headers: response.headers, body: await response.json() };
}

export async function upload(...request: Parameters<typeof post>): Promise<Json> {
  const { status, body } = await post(...request);
  assert.equal(status, 200, JSON.stringify(body));
  return body;
}

/** Uploads files, and runs a turn whose message has them. */
export async function attach(chat: Chat, ...all: (Uint8Array | string)[]): Promise<Json[]> {
  const files = [];
  for (const [at, bytes] of all.entries()) files.push(await upload(chat, bytes, `file ${at}`));
  await chat.turn("Look at this", { files: files.map(({ id }) => id) });
  return files;
}

export const streamOf = (bytes: Uint8Array): ReadableStream => new Blob([bytes]).stream();

/** A link that is only a path is on the agent's origin. It is fetched with no credentials. */
export const follow = (app: App, url: string): Promise<Response> =>
  fetch(new URL(url, app.server.url));

export async function statusOf(pending: Promise<Response>): Promise<number> {
  const response = await pending;
  await response.arrayBuffer();
  return response.status;
}

/** By hash, so that a failure does not print megabytes. */
export async function assertGives(pending: Promise<Response>, bytes: Uint8Array | string) {
  const response = await pending;
  const given = sha256(new Uint8Array(await response.arrayBuffer()));
  assert.deepEqual([response.status, given], [200, sha256(bytes)]);
  return response.headers;
}

/** Asserts that the latest request to the model has exactly these images and documents. */
export function assertSees(chat: Chat, ...files: Uint8Array[]): void {
  assert.deepEqual(chat.script.refusals, []);
  assert.deepEqual(
    mediaOf(...chat.sent).map(({ data }) => sha256(data)),
    files.map(sha256),
  );
}

/** All the words of the latest request to the model, with its text documents. */
export const toldTo = ({ sent }: Chat): string =>
  [
    ...sent.map(textOf),
    ...mediaOf(...sent).flatMap((it) => (it.mediaType === "text/plain" ? `${it.data}` : [])),
  ].join("\n");

export const unlinked = (files: Json[]): Json[] => files.map(({ url: _, ...file }) => file);

/** `mark` as it would appear in Base64, at each of the three offsets that it may have. */
const disguises = (mark: string): string[] => [
  mark,
  ...[0, 1, 2].map((skip) => base64(mark.slice(skip)).slice(0, -4)),
];

/** The objects with a row, and the files of the bucket, that hold a file with this mark. */
export function holders({ server }: App, mark: string): string[] {
  const holds = (value: unknown) =>
    (typeof value === "string" || value instanceof Uint8Array) &&
    disguises(mark).some((it) => Buffer.from(value).includes(it));
  const objects = Object.entries(storedObjects(server.disk))
    .filter(([, tables]) =>
      Object.values(tables)
        .flat()
        .flatMap(Object.values as never)
        .some(holds),
    )
    .map(([file]) => file);
  const blobs = existsSync(server.bucketDisk) ? holdingBytes(server.bucketDisk, mark) : [];
  return [...objects, ...blobs.map((name) => `bucket/${name}`)];
}

/** Waits for a file's bytes to leave every store. */
export const gone = (app: App, mark: string): Promise<unknown> =>
  until(() => holders(app, mark).length === 0, { everyMs: 100 });

export const sessionsHolding = ({ server }: App, text: string): string[] =>
  holding(server.disk, text).filter((file) => file.startsWith("Session"));
