// A real R2 binding for the bare workerd: Miniflare's simulator, on a disk that outlives a kill.

import { copyFile, mkdir } from "node:fs/promises";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";

const wrangler = createRequire(import.meta.url).resolve("wrangler");
const WORKERS = join(dirname(createRequire(wrangler).resolve("miniflare")), "workers");

const SOURCES = {
  "r2-bucket.js": "r2/bucket.worker.js",
  "r2-entry.js": "shared/object-entry.worker.js",
  "r2-shared.js": "shared/index.worker.js",
  "r2-zod.js": "shared/zod.worker.js",
};

/** Puts the simulator in workerd's folder, and gives its pieces of the configuration. */
export async function simulateR2(folder: string, name: string) {
  await mkdir(join(folder, "bucket"), { recursive: true });
  for (const [to, from] of Object.entries(SOURCES)) {
    await copyFile(join(WORKERS, from), join(folder, to));
  }
  return {
    binding: `(name = "${name}", r2Bucket = "r2-entry")`,
    extension: `(modules = [
      (name = "miniflare:shared", esModule = embed "r2-shared.js"),
      (name = "miniflare:zod", esModule = embed "r2-zod.js"),
    ])`,
    services: `
      (name = "r2-entry", worker = (
        modules = [(name = "entry.js", esModule = embed "r2-entry.js")],
        compatibilityDate = "2023-07-24",
        bindings = [
          (name = "MINIFLARE_NAMESPACE", text = "files"),
          (name = "MINIFLARE_OBJECT",
            durableObjectNamespace = (className = "R2BucketObject", serviceName = "r2")),
        ],
      )),
      (name = "r2", worker = (
        modules = [(name = "bucket.js", esModule = embed "r2-bucket.js")],
        compatibilityDate = "2023-07-24",
        compatibilityFlags = ["nodejs_compat", "experimental"],
        bindings = [(name = "MINIFLARE_BLOBS", service = "bucket")],
        durableObjectNamespaces = [(className = "R2BucketObject", uniqueKey = "r2")],
        durableObjectStorage = (localDisk = "bucket"),
      )),
      (name = "bucket", disk = (path = "bucket", writable = true)),`,
  };
}
