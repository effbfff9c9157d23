// Lets a test reach into the server's process, by lines on its standard input.

import { createInterface } from "node:readline";

/** The memory of the newest wasm instance of ours. */
let memory;
WebAssembly.Instance = new Proxy(WebAssembly.Instance, {
  construct(Instance, args) {
    const instance = new Instance(...args);
    if (instance.exports.agenthandle_new) memory = instance.exports.memory;
    return instance;
  },
});

export async function obey(hosted, stopServing) {
  const commands = {
    /** Points every pointer out of bounds, so that the next call into wasm really traps. */
    corrupt: () => void new Uint8Array(memory.buffer).fill(0xfc),
    wasmBytes: () => memory.buffer.byteLength,
    async close(options) {
      await hosted.close(options);
      await stopServing();
    },
  };
  for await (const line of createInterface(process.stdin)) {
    const [command, argument] = JSON.parse(line);
    console.log(`Done: ${JSON.stringify((await commands[command](argument)) ?? null)}`);
  }
}
