// The part of Workers' hibernating WebSockets that `src/host/parking.js` uses. They carry nothing.

const OPEN = 1;
const CLOSED = 3;
const GOING_AWAY = 1001;

/** Both ends at once, since they are in one process. */
export class Socket extends EventTarget {
  readyState = OPEN;
  readonly #closed = Promise.withResolvers<number>();
  /** Gives the close code. */
  readonly closed = this.#closed.promise;
  #attachment: unknown;

  accept(): void {
    void this.closed.then(() => this.dispatchEvent(new Event("close")));
  }

  close(code: number): void {
    this.readyState = CLOSED;
    this.#closed.resolve(code);
  }

  serializeAttachment(attachment: unknown): void {
    this.#attachment = attachment;
  }

  deserializeAttachment(): unknown {
    return this.#attachment;
  }
}

/** Only Workers can make a response with status 101. */
export function socketPair(): { socket: Socket; response: Response } {
  const socket = new Socket();
  return { socket, response: Object.assign(new Response(), { webSocket: socket }) };
}

/** The open sockets of all objects, which outlive an object's time in memory. */
export class Sockets {
  readonly #byObject = new Map<string, Map<Socket, string[]>>();

  /** An object's share of its `state`. `onHangUp` is for a socket that still has an attachment. */
  of(key: string, onHangUp: (socket: Socket, code: number) => void): object {
    return {
      acceptWebSocket: (socket: Socket, tags: string[]): void => {
        const held = this.#byObject.get(key) ?? new Map();
        this.#byObject.set(key, held.set(socket, tags));
        void socket.closed.then((code) => {
          if (held.delete(socket) && held.size === 0) this.#byObject.delete(key);
          if (code !== GOING_AWAY && socket.deserializeAttachment()) onHangUp(socket, code);
        });
      },
      getWebSockets: (tag?: string): Socket[] =>
        [...(this.#byObject.get(key) ?? [])]
          .filter(([, tags]) => tag === undefined || tags.includes(tag))
          .map(([socket]) => socket),
    };
  }

  closeAll(): void {
    for (const held of this.#byObject.values()) {
      for (const socket of held.keys()) socket.close(GOING_AWAY);
    }
  }
}
