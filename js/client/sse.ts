import { EventSourceParserStream } from "eventsource-parser/stream";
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
  // A connection that died without a word would otherwise be waited on for ever.
  const silence = new AbortController();
  let timer: ReturnType<typeof setTimeout> | undefined;
  const listen = (): void => {
    clearTimeout(timer);
    timer = setTimeout(() => silence.abort(new Error("the stream went silent")), silenceMs);
  };
  const onComment = (): void => {
    onHeartbeat?.();
    if (timer !== undefined) listen();
  };
  const reader = response.body
    .pipeThrough(new TextDecoderStream(), { signal: silence.signal })
    .pipeThrough(new EventSourceParserStream({ onComment }))
    .getReader();
  const next = async (): Promise<T | undefined> => {
    listen();
    try {
      const { value } = await reader.read();
      return value && ({ ...value, data: JSON.parse(value.data) } as T);
    } catch (error) {
      throw disconnected(error);
    } finally {
      clearTimeout(timer);
      timer = undefined;
    }
  };
  try {
    for (let frame = await next(); frame; frame = await next()) yield frame;
  } finally {
    // This rejects if the connection is already broken, which is just as good.
    await reader.cancel().catch(() => {});
  }
}
