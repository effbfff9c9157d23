// Stream loops whose every step would otherwise cross into wasm several times.

/** A stream is rapid once this many chunks have come in as many milliseconds. */
const RAPID_CHUNKS = 16;
const GATHER_MS = 5;
const GATHER_BYTES = 32 * 1024;

/** @typedef {(chunk: Uint8Array) => boolean | Promise<boolean>} Each */

/**
 * Hands each chunk of `stream` to `each`, until it ends or `each` returns false.
 * @param {ReadableStream<Uint8Array>} stream
 * @param {Each} each The chunk is valid only during the call.
 * @param {boolean} isTokens Its chunks are small, and may come faster than they are worth reading.
 * @returns {Promise<void>}
 */
export async function drain(stream, each, isTokens) {
  const mayGather = isTokens && "IdentityTransformStream" in globalThis;
  const reader = stream.getReader();
  for (let chunks = 0, since = 0; ; chunks++) {
    const { done, value } = await reader.read();
    if (done) return;
    if (!(await each(value))) return release(reader, reader.read());
    if (!mayGather || chunks % RAPID_CHUNKS !== 0) continue;
    if (Date.now() - since <= RAPID_CHUNKS) break;
    since = Date.now();
  }
  reader.releaseLock();
  return isBytes(stream) ? gather(stream, each) : drain(stream, each, false);
}

/** @param {ReadableStream} stream */
function isBytes(stream) {
  try {
    stream.getReader({ mode: "byob" }).releaseLock();
    return true;
  } catch {
    return false;
  }
}

/**
 * workerd gives one HTTP chunk to a read, and a read costs more than parsing it. So one branch of a
 * tee is pumped natively, and the other is read now and then, for all that has gathered in it.
 * @param {ReadableStream<Uint8Array>} stream
 * @param {Each} each
 */
async function gather(stream, each) {
  const [pumped, gathered] = stream.tee();
  // Piped natively, since reading this branch so seldom would stall the other too.
  const pump = pumped.pipeThrough(new IdentityTransformStream()).getReader({ mode: "byob" });
  const reader = gathered.getReader({ mode: "byob" });
  const ended = exhaust(pump);
  for (let buffer = new ArrayBuffer(GATHER_BYTES); ; ) {
    const asked = Date.now();
    const { done, value } = await reader.read(new Uint8Array(buffer));
    if (done) return;
    if (!(await each(value))) break;
    buffer = value.buffer;
    const isAhead = value.length < GATHER_BYTES && Date.now() - asked < GATHER_MS;
    if (isAhead) await scheduler.wait(GATHER_MS);
  }
  reader.cancel().catch(() => {});
  release(pump, ended);
}

/** @param {ReadableStreamBYOBReader} reader */
async function exhaust(reader) {
  let view = new Uint8Array(GATHER_BYTES);
  while (view?.length) {
    const read = reader.readAtLeast(GATHER_BYTES, new Uint8Array(view.buffer));
    // A failure reaches the other branch too.
    view = (await read.catch(() => {}))?.value;
  }
}

/**
 * Lets go of a stream, after a moment in which it may end by itself. Cancelling closes the
 * connection, and the next model call would pay for a new one.
 * @param {ReadableStreamGenericReader} reader
 * @param {Promise<unknown>} ended
 */
function release(reader, ended) {
  const cancel = () => {
    clearTimeout(timer);
    reader.cancel().catch(() => {});
  };
  const timer = setTimeout(cancel, 1000);
  ended.then(cancel, cancel);
}

/** The writing end of a response body. */
export class StreamWriter {
  /** The client has gone. */
  cancelled = false;
  /** @type {ReadableStreamDefaultController<Uint8Array> | undefined} */
  #controller;
  /** @type {(() => void) | undefined} */
  #wake;
  /** Only a full stream needs a wake-up, and each one is a trip through the runtime. */
  #wasFull = false;

  /** @param {() => void} wake Called when there is room again, and when the client goes. */
  constructor(wake) {
    this.#wake = wake;
    this.body = new ReadableStream({
      start: (controller) => {
        this.#controller = controller;
      },
      pull: () => {
        if (this.#wasFull) this.#wake?.();
      },
      cancel: () => {
        this.cancelled = true;
        this.#controller = undefined;
        this.#wake?.();
      },
    });
  }

  get full() {
    this.#wasFull = (this.#controller?.desiredSize ?? 0) <= 0;
    return this.#wasFull;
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
