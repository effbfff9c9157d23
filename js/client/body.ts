/** A response's body, which breaks if a read of it gets nothing for `silenceMs`. */
export function watched({ body }: Response, silenceMs: number): ReadableStream<BufferSource> {
  const reader = (body ?? new Blob().stream()).getReader();
  return new ReadableStream({
    async pull(stream) {
      // A connection that died without a word would otherwise be waited on for ever.
      const timer = setTimeout(() => {
        stream.error(new Error("the response went silent"));
        reader.cancel().catch(() => {});
      }, silenceMs);
      const { value } = await reader.read().finally(() => clearTimeout(timer));
      if (value) stream.enqueue(value);
      else stream.close();
    },
    cancel: (reason) => reader.cancel(reason),
  });
}

export function readJson<T>(response: Response, silenceMs: number): Promise<T> {
  return new Response(watched(response, silenceMs)).json() as Promise<T>;
}

export function readBlob(response: Response, silenceMs: number): Promise<Blob> {
  return new Response(watched(response, silenceMs), response).blob();
}
