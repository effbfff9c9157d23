// The parts of `workers/agent.ts` that handle files. They run inside the Worker.

import { aiSdk, type Model, type ToolContext } from "stayline";

type Version = "v2" | "v3" | "v4";

export function fromBase64(text: string): Uint8Array<ArrayBuffer> {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = binary.charCodeAt(at);
  return bytes;
}

export async function sha256(body: { arrayBuffer(): Promise<ArrayBuffer> }): Promise<string> {
  const hash = new Uint8Array(await crypto.subtle.digest("SHA-256", await body.arrayBuffer()));
  return [...hash].map((byte) => byte.toString(16).padStart(2, "0")).join("");
}

export async function digests(files: ToolContext["files"]): Promise<object[]> {
  const all = [];
  for (const file of files) {
    const blob = await file.blob();
    const hashes = [
      await sha256(file),
      await sha256(blob),
      await sha256(new Response(file.stream())),
    ];
    const text = file.mediaType === "text/plain" ? await file.text() : undefined;
    all.push({ type: blob.type.split(";")[0], hashes, text });
  }
  return all;
}

/** A model of the AI SDK that hands its prompt to `ask`, with any bytes in it as Base64. */
export function relayedModel(
  version: Version,
  ask: (prompt: unknown) => Promise<{ call?: { name: string; args: object } }>,
): Model {
  const plain = (_: string, value: unknown) =>
    value instanceof Uint8Array
      ? btoa(Array.from(value, (it) => String.fromCharCode(it)).join(""))
      : value;
  const count = (total: number) => (version === "v2" ? total : { total });
  async function doStream({ prompt }: { prompt: unknown }) {
    const { call } = await ask(JSON.parse(JSON.stringify(prompt, plain)));
    const unified = call ? "tool-calls" : "stop";
    const parts = [
      call
        ? {
            type: "tool-call",
            toolCallId: crypto.randomUUID(),
            toolName: call.name,
            input: JSON.stringify(call.args),
          }
        : { type: "text-delta", id: "0", delta: "Noted." },
      {
        type: "finish",
        finishReason: version === "v2" ? unified : { unified },
        usage: { inputTokens: count(7), outputTokens: count(3) },
      },
    ];
    const stream = new ReadableStream({
      start(controller) {
        for (const part of parts) controller.enqueue(part);
        controller.close();
      },
    });
    return { stream };
  }
  return aiSdk({ specificationVersion: version, provider: "relayed", modelId: "m", doStream });
}
