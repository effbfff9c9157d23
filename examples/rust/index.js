import { agent, initSync } from "./dist/shop.js";
import module from "./dist/shop_bg.wasm";

initSync({ module });
const shop = agent();

const durable = (open) =>
  class {
    #inside;

    constructor(state, env) {
      this.#inside = open(state, env);
    }

    fetch(request) {
      return this.#inside.fetch(request);
    }

    alarm() {
      this.#inside.alarm();
    }

    webSocketClose(socket, code) {
      this.#inside.webSocketClose(socket, code);
    }
  };

export const Session = durable((state, env) => shop.session(state, env));
export const Directory = durable((state, env) => shop.directory(state, env));
export default { fetch: (request, env) => shop.fetch(request, env) };
