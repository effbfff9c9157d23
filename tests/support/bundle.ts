import { basename } from "node:path";
import { fileURLToPath } from "node:url";
import { type BuildOptions, build } from "esbuild";

export interface Module {
  name: string;
  contents: Uint8Array;
}

/** Bundles a Worker as wrangler would: its script first, then each wasm file as a module. */
export async function bundle(entry: string | URL, options?: BuildOptions): Promise<Module[]> {
  const { outputFiles } = await build({
    entryPoints: [entry instanceof URL ? fileURLToPath(entry) : entry],
    outfile: "worker.js",
    bundle: true,
    format: "esm",
    target: "es2024",
    conditions: ["workerd", "worker", "browser"],
    external: ["cloudflare:*", "node:*"],
    loader: { ".wasm": "copy" },
    logLevel: "silent",
    ...options,
    write: false,
  });
  return outputFiles
    .map(({ path, contents }) => ({ name: basename(path), contents }))
    .sort((a, b) => Number(a.name.endsWith(".wasm")) - Number(b.name.endsWith(".wasm")));
}
