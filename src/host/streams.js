// Stream loops whose every step would otherwise cross into wasm several times.

/**
 * Hands each chunk of `stream` to `each`, until it ends or `each` returns false.
 * @param {ReadableStream<Uint8Array>} stream
 * @param {(chunk: Uint8Array) => boolean} each
 * @returns {Promise<void>}
 */
export async function drain(stream, each) {
  const reader = stream.getReader();
  for (;;) {
    const { done, value } = await reader.read();
    if (done) return;
    if (!each(value)) return release(reader);
  }
}

/**
 * Lets go of a stream, after a moment in which it may end by itself. Cancelling closes the
 * connection, and the next model call would pay for a new one.
 * @param {ReadableStreamDefaultReader} reader
 */
function release(reader) {
  const cancel = () => {
    clearTimeout(timer);
    reader.cancel().catch(() => {});
  };
  const timer = setTimeout(cancel, 1000);
  reader.read().then(cancel, cancel);
}

/**
 * Throws away what comes of `stream` within half a second.
 * @param {ReadableStream} stream
 * @returns {Promise<void>}
 */
export async function discard(stream) {
  const reader = stream.getReader();
  const timer = setTimeout(() => reader.cancel().catch(() => {}), 500);
  try {
    while (!(await reader.read()).done);
  } finally {
    clearTimeout(timer);
  }
}

/** The writing end of a response body. */
export class Outlet {
  /** The client has gone. */
  cancelled = false;
  /** @type {ReadableStreamDefaultController<Uint8Array> | undefined} */
  #controller;
  /** @type {(() => void) | undefined} */
  #wake;

  /** @param {() => void} wake Called when there is room again, and when the client goes. */
  constructor(wake) {
    this.#wake = wake;
    this.body = new ReadableStream({
      start: (controller) => {
        this.#controller = controller;
      },
      pull: () => this.#wake?.(),
      cancel: () => {
        this.cancelled = true;
        this.#controller = undefined;
        this.#wake?.();
      },
    });
  }

  get full() {
    return (this.#controller?.desiredSize ?? 0) <= 0;
  }

  /** @param {Uint8Array} bytes A view of wasm memory, valid only during this call. */
  write(bytes) {
    this.#controller?.enqueue(bytes.slice());
  }

  /** @param {boolean} whole If not, the client sees a broken body and not a short one. */
  end(whole) {
    if (whole) this.#controller?.close();
    else this.#controller?.error(new Error("The response was cut off"));
    this.#controller = this.#wake = undefined;
  }
}
