/** Written by `scripts/portable.ts`. */
declare module "#wasm/link.js" {
  /** See `src/host/streams.js`. */
  export class Outlet {
    constructor(wake: () => void);
    readonly body: ReadableStream<Uint8Array>;
    write(bytes: Uint8Array): void;
    end(whole: boolean): void;
  }

  /** Makes a new instance, with some of its imports replaced and its exports wrapped. */
  export function link(
    compiled: WebAssembly.Module,
    replace: (imported: { Outlet: typeof Outlet }) => object,
    guard: (exports: WebAssembly.Exports) => WebAssembly.Exports,
  ): Pick<typeof import("#wasm/stayline.js"), "AgentHandle">;
}
