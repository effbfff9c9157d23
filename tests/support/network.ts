// A `fetch` whose next few answers go wrong on their way back.

export type Fault = (response: Response) => Response | Promise<Response>;

export interface Network {
  fetch(url: string, init: RequestInit): Promise<Response>;
  requests: RequestInit[];
}

/** Each fault meets one request, in order. */
export function network(...faults: Fault[]): Network {
  const requests: RequestInit[] = [];
  return {
    requests,
    async fetch(url, init) {
      requests.push(init);
      const response = await fetch(url, init);
      return faults.shift()?.(response) ?? response;
    },
  };
}

/** The server did what was asked, and the client never hears. */
export const lost: Fault = async (response) => {
  await response.body?.cancel();
  throw new TypeError("fetch failed");
};

/** Something else answers in the server's place. */
export const replaced =
  (body: string, status: number, type = "text/html"): Fault =>
  async (response) => {
    await response.body?.cancel();
    return new Response(body, { status, headers: { "content-type": type } });
  };

/** After this many bytes the body breaks, ends as if it were whole, or says no more. */
export const cutAt =
  (bytes: number, how: "break" | "end" | "stall"): Fault =>
  (response) => {
    const reader = response.body?.getReader();
    if (!reader) return response;
    let room = bytes;
    const source: ConstructorParameters<typeof ReadableStream<Uint8Array>>[0] = {
      async pull(controller) {
        if (room <= 0) {
          await reader.cancel();
          if (how === "break") controller.error(new TypeError("terminated"));
          if (how === "end") controller.close();
          return;
        }
        const { value } = await reader.read();
        if (!value) return controller.close();
        controller.enqueue(value.subarray(0, room));
        room -= value.length;
      },
    };
    return new Response(new ReadableStream(source, { highWaterMark: 0 }), response);
  };
