// Import this before Stayline, to see the memory of its wasm instance.

let memory;
WebAssembly.Instance = new Proxy(WebAssembly.Instance, {
  construct(Instance, args) {
    const instance = new Instance(...args);
    memory = instance.exports.memory;
    return instance;
  },
});

export const wasmMiB = () => memory.buffer.byteLength / 2 ** 20;
