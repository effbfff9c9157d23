// Each way to send a file, with the protocol's official client.

import * as sdk from "@a2a-js/sdk";
import { ClientFactory, JsonRpcTransportFactory, RestTransportFactory } from "@a2a-js/sdk/client";
import { type Binding, message } from "../support/a2a.ts";
import type { Chat, Json } from "../support/app.ts";
import { dataUrl } from "../support/media.ts";
import { base64 } from "./fixture.ts";

export const filePart = (bytes: Uint8Array, filename = "chair.png", mediaType = "image/png") =>
  ({ type: "file", mediaType, filename, url: dataUrl(mediaType, bytes) }) as const;

export const rawPart = (bytes: Uint8Array, filename = "chair.png", mediaType = "image/png") => ({
  raw: base64(bytes),
  filename,
  mediaType,
});

/** A2A's client, speaking in the chat's own session. It gives plain JSON. */
export async function a2aClient({ owner, script }: Chat, binding: Binding) {
  const fetchImpl: typeof fetch = (url, init) => {
    const request = new Request(url, init);
    request.headers.set("authorization", `Bearer ${owner.access.token}`);
    return fetch(request);
  };
  const Transport = binding === "JSONRPC" ? JsonRpcTransportFactory : RestTransportFactory;
  const factory = new ClientFactory({ transports: [new Transport({ fetchImpl })] });
  const client = await factory.createFromUrl(owner.url);
  const request = (parts: Json[], fields?: object) =>
    sdk.SendMessageRequest.fromJSON({
      message: message(parts, { contextId: script.id, ...fields }),
    });
  const plain = (task: unknown): Json => sdk.Task.toJSON(task as sdk.Task);
  return {
    send: async (parts: Json[], fields?: object) =>
      plain(await client.sendMessage(request(parts, fields))),
    get: async (id: string) => plain(await client.getTask(sdk.GetTaskRequest.fromJSON({ id }))),
    async stream(parts: Json[]): Promise<Json[]> {
      const events = [];
      for await (const event of client.sendMessageStream(request(parts))) events.push(event);
      return events.map((event) => sdk.StreamResponse.toJSON(event));
    },
  };
}
