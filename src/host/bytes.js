// Bytes that stay in JavaScript: request bodies, tools' files and a bucket's objects.

/** @typedef {ReadableStream<Uint8Array> | Response | Blob | Uint8Array[]} Source */

const CHUNK_BYTES = 64 * 1024;

/**
 * @param {Source} source A list is emptied as it is read.
 * @returns {ReadableStream<Uint8Array>}
 */
export function streamOf(source) {
  if (!Array.isArray(source)) return source.body ?? source.stream?.() ?? source;
  return new ReadableStream({
    pull: (stream) => (source.length > 0 ? stream.enqueue(source.shift()) : stream.close()),
  });
}

/** Reads a source in chunks of one size, whatever size they come in. */
export class ChunkReader {
  #reader;
  #rest = new Uint8Array();

  /** @param {Source} source */
  constructor(source) {
    this.#reader = streamOf(source).getReader();
  }

  /**
   * @param {number} patienceMs A chunk that takes longer fails.
   * @param {number} mostBytes
   * @returns {Promise<Uint8Array>} It is empty at the end.
   */
  async next(patienceMs, mostBytes) {
    const chunk = new Uint8Array(Math.min(CHUNK_BYTES, mostBytes));
    let [length, isLate] = [0, false];
    const timer = setTimeout(() => {
      isLate = true;
      this.cancel();
    }, patienceMs);
    try {
      while (length < chunk.length) {
        const bytes = this.#rest.length > 0 ? this.#rest : (await this.#reader.read()).value;
        if (!bytes) break;
        const taken = bytes.subarray(0, chunk.length - length);
        chunk.set(taken, length);
        [length, this.#rest] = [length + taken.length, bytes.subarray(taken.length)];
      }
    } finally {
      clearTimeout(timer);
    }
    if (isLate) throw new Error("The stream stalled");
    return chunk.subarray(0, length);
  }

  cancel() {
    this.#reader.cancel().catch(() => {});
  }

  /** Throws away what comes within half a second. A client that is cut off may miss its answer. */
  async discard() {
    const timer = setTimeout(() => this.cancel(), 500);
    try {
      while (!(await this.#reader.read()).done);
    } finally {
      clearTimeout(timer);
    }
  }
}

/**
 * workerd sends a `Content-Length`, and R2 takes a stream, only if it was made like this.
 * @param {ReadableStream<Uint8Array>} stream
 * @param {number} length
 */
export function sized(stream, length) {
  if (!("FixedLengthStream" in globalThis)) return stream;
  const { readable, writable } = new FixedLengthStream(length);
  stream.pipeTo(writable).catch(() => {});
  return readable;
}

/**
 * @param {Uint8Array} bytes
 * @param {string} encoding
 */
export function decode(bytes, encoding) {
  return new TextDecoder(encoding).decode(bytes);
}

/**
 * @param {R2Bucket} bucket
 * @param {string} prefix
 */
export async function deleteAll(bucket, prefix) {
  for (let page = { truncated: true }; page.truncated; ) {
    page = await bucket.list({ prefix, cursor: page.cursor });
    if (page.objects.length > 0) await bucket.delete(page.objects.map(({ key }) => key));
  }
}
