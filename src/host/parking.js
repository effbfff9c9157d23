// Both ends of a parked stream, which `src/service/watchers.rs` describes.

const OPEN = 1;
const CLOSED = 3;
/** Close codes. Any other means that the relay's client has gone. */
const RELEASED = 1000;
const HUNG_UP = 4000;
const HEARTBEAT = new TextEncoder().encode(":\n\n");

/** A socket for an object to hold, and the response that hands over its other end. */
export function socketPair() {
  const [webSocket, socket] = Object.values(new WebSocketPair());
  return { socket, response: new Response(null, { status: 101, webSocket }) };
}

export function hold(state, { socket, response }, tags, attached) {
  state.acceptWebSocket(socket, tags);
  if (attached) socket.serializeAttachment(attached);
  return response;
}

export function held(state, tag) {
  return state.getWebSockets(tag).filter((socket) => socket.readyState === OPEN);
}

export function release(state, tag) {
  for (const socket of held(state, tag)) {
    socket.serializeAttachment(null);
    socket.close(RELEASED);
  }
}

/** Answers the relay's close. Gives the task that the socket was attached to, if its client has gone. */
export function closed(socket, code) {
  const attached = code !== RELEASED && socket.deserializeAttachment();
  if (socket.readyState !== CLOSED) socket.close(RELEASED);
  return attached || undefined;
}

/**
 * An object's stream as one response, however often it parks. If it cannot go on it just ends, and
 * its client resumes.
 * @param {Response} first
 * @param {{ getByName(name: string): { fetch: typeof fetch } }} namespace
 * @param {string} name
 * @param {string} watchUrl
 */
export function relay(first, namespace, name, watchUrl) {
  const call = (url, init) => namespace.getByName(name).fetch(url, init);
  let reader = first.body.getReader();
  let isCancelled = false;
  let hangUp = () => {};

  /** Waits for the object to change. Gives false if the stream is over first. */
  async function rest({ watch, leftMs, heartbeatMs }, controller) {
    if (!watch) return true;
    const headers = { upgrade: "websocket" };
    const { webSocket, status, body } = await call(watchUrl + watch, { headers });
    if (!webSocket) {
      await body?.cancel();
      return status === 204;
    }
    webSocket.accept();
    return new Promise((resolve) => {
      const end = (code, hasChanged) => {
        clearInterval(beat);
        clearTimeout(expiry);
        if (webSocket.readyState !== CLOSED) webSocket.close(code);
        resolve(hasChanged);
      };
      const beat = setInterval(() => {
        if (controller.desiredSize > 0) controller.enqueue(HEARTBEAT.slice());
      }, heartbeatMs);
      const expiry = setTimeout(() => end(RELEASED, false), leftMs);
      for (const type of ["close", "error"]) {
        webSocket.addEventListener(type, () => end(RELEASED, true));
      }
      hangUp = () => end(HUNG_UP, false);
      if (isCancelled) hangUp();
    });
  }

  /** The trailer that `start` begins. */
  async function trailer(start) {
    const parts = [start];
    for (let part = await reader.read(); !part.done; part = await reader.read()) {
      parts.push(part.value);
    }
    return JSON.parse(await new Blob(parts).text());
  }

  /** Passes on one chunk. Gives false at the end. */
  async function pass(controller) {
    for (;;) {
      const { done, value } = await reader.read();
      if (done) return false;
      const end = value.indexOf(0);
      if (end !== 0) controller.enqueue(end < 0 ? value : value.slice(0, end));
      if (end < 0) return true;
      const parked = await trailer(value.subarray(end + 1));
      if (!(await rest(parked, controller))) return false;
      const response = await call("http://object/", { method: "POST", body: parked.message });
      reader = response.body.getReader();
      if (isCancelled || !response.ok) return reader.cancel().then(() => false);
    }
  }

  const body = new ReadableStream({
    // Some servers send no headers before a body's first bytes.
    start: (controller) => controller.enqueue(HEARTBEAT.slice()),
    async pull(controller) {
      if (!(await pass(controller).catch(() => false)) && !isCancelled) controller.close();
    },
    cancel() {
      isCancelled = true;
      hangUp();
      return reader.cancel().catch(() => {});
    },
  });
  return new Response(body, { headers: first.headers });
}
