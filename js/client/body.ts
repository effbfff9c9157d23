/** A response's JSON. It throws if the body breaks or goes silent. */
export async function readJson<T>(response: Response, silenceMs: number): Promise<T> {
  const silence = new AbortController();
  const listen = () =>
    setTimeout(() => silence.abort(new Error("the body went silent")), silenceMs);
  let timer = listen();
  const heard = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, controller) {
      clearTimeout(timer);
      timer = listen();
      controller.enqueue(chunk);
    },
  });
  try {
    return (await new Response(
      response.body?.pipeThrough(heard, { signal: silence.signal }),
    ).json()) as T;
  } finally {
    clearTimeout(timer);
  }
}
