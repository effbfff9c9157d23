// As much of an R2 bucket as the agent uses, in a folder.

import { randomUUID } from "node:crypto";
import { mkdirSync, rmSync } from "node:fs";
import { open, readdir, rename, rm } from "node:fs/promises";
import { join } from "node:path";

/** Small, so that a caller must follow the cursor. */
const PAGE = 50;
const CHUNK_BYTES = 64 * 1024;

export function folderBucket(folder) {
  const [whole, partial] = [join(folder, "whole"), join(folder, "partial")];
  // As in R2, a put that was cut short leaves nothing.
  rmSync(partial, { recursive: true, force: true });
  for (const path of [whole, partial]) mkdirSync(path, { recursive: true });
  const pathOf = (key) => join(whole, encodeURIComponent(key));

  return {
    async put(key, body, { size }) {
      const path = join(partial, randomUUID());
      const file = await open(path, "w");
      try {
        const reader = (body.getReader ? body : new Blob([body]).stream()).getReader();
        for (let read = await reader.read(); !read.done; read = await reader.read()) {
          await file.writeFile(read.value);
        }
        if ((await file.stat()).size !== size) throw new Error("put was given the wrong size");
        await rename(path, pathOf(key));
        return { key };
      } finally {
        await file.close();
        await rm(path, { force: true });
      }
    },

    async get(key) {
      const file = await open(pathOf(key)).catch((error) => {
        if (error.code !== "ENOENT") throw error;
      });
      if (!file) return null;
      const body = new ReadableStream({
        async pull(controller) {
          const { buffer, bytesRead } = await file.read(
            new Uint8Array(CHUNK_BYTES),
            0,
            CHUNK_BYTES,
          );
          if (bytesRead > 0) return controller.enqueue(buffer.subarray(0, bytesRead));
          await file.close();
          controller.close();
        },
        cancel: () => file.close(),
      });
      return { key, body };
    },

    async delete(keys) {
      const all = [keys].flat();
      if (all.length > 1000) throw new Error("delete takes at most 1000 keys");
      for (const key of all) await rm(pathOf(key), { force: true });
    },

    async list({ prefix = "", cursor = "" } = {}) {
      const keys = (await readdir(whole))
        .map(decodeURIComponent)
        .filter((key) => key.startsWith(prefix) && key > cursor)
        .sort();
      const truncated = keys.length > PAGE;
      const objects = keys.slice(0, PAGE).map((key) => ({ key }));
      return { objects, truncated, ...(truncated && { cursor: keys[PAGE - 1] }) };
    },
  };
}
