import { EventSourceParserStream } from "eventsource-parser/stream";
import { watched } from "./body.ts";
import { disconnected, unexpected } from "./failure.ts";

export interface Frame {
  id?: string;
  event?: string;
  data: unknown;
}

/** One response's events, with their data parsed. It throws if the connection breaks or stalls. */
export async function* frames<T extends Frame>(
  response: Response,
  silenceMs: number,
  onHeartbeat?: () => void,
): AsyncGenerator<T, void> {
  if (!response.body || !response.headers.get("content-type")?.startsWith("text/event-stream")) {
    await response.body?.cancel();
    throw unexpected(response);
  }
  const reader = watched(response, silenceMs)
    .pipeThrough(new TextDecoderStream())
    .pipeThrough(new EventSourceParserStream({ onComment: onHeartbeat }))
    .getReader();
  const next = async (): Promise<T | undefined> => {
    try {
      const { value } = await reader.read();
      return value && ({ ...value, data: JSON.parse(value.data) } as T);
    } catch (error) {
      throw disconnected(error);
    }
  };
  try {
    for (let frame = await next(); frame; frame = await next()) yield frame;
  } finally {
    // This rejects if the connection is already broken, which is just as good.
    await reader.cancel().catch(() => {});
  }
}
