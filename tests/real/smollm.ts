import { createHash } from "node:crypto";
import { createWriteStream, existsSync, rmSync } from "node:fs";
import { mkdir, rename } from "node:fs/promises";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { atExit } from "../support/exit.ts";

interface Weights {
  revision: string;
  sha256: Record<string, string>;
}

export interface SmolLM extends Weights {
  size: string;
}

const SHARED = {
  "generation_config.json": "87b916edaaab66b3899b9d0dd0752727dff6666686da0504d89ae0a6e055a013",
  "special_tokens_map.json": "2b7379f3ae813529281a5c602bc5a11c1d4e0a99107aaa597fe936c1e813ca52",
  "tokenizer.json": "9ca9acddb6525a194ec8ac7a87f24fbba7232a9a15ffa1af0c1224fcd888e47c",
  "tokenizer_config.json": "4ec77d44f62efeb38d7e044a1db318f6a939438425312dfa333b8382dbad98df",
};

/** 270 MB. It talks, and cannot call tools. */
export const SMALL: SmolLM = {
  size: "135M",
  revision: "12fd25f77366fa6b3b4b768ec3050bf629380bac",
  sha256: {
    ...SHARED,
    "config.json": "8eb740e8bbe4cff95ea7b4588d17a2432deb16e8075bc5828ff7ba9be94d982a",
    "model.safetensors": "5af571cbf074e6d21a03528d2330792e532ca608f24ac70a143f6b369968ab8c",
  },
};

/** 3.4 GB. The smallest of its family that calls tools. */
export const LARGE: SmolLM = {
  size: "1.7B",
  revision: "31b70e2e869a7173562077fd711b654946d38674",
  sha256: {
    ...SHARED,
    "config.json": "994f50b16abb4ae00880baefe03c10260b5bd608d2bf586f7056ca05a534feea",
    "model.safetensors": "f55217be716b6a997b97b9d8d7eb6fad02e00858f5010ec24f64603c3a98a0e8",
  },
};

const TRIES = 3;

export const nameOf = ({ size, revision }: SmolLM): string =>
  `smollm2-${size.toLowerCase()}-${revision.slice(0, 8)}`;

export const downloadSmolLM = (model: SmolLM, folder: string): Promise<void> =>
  downloadModel(`SmolLM2-${model.size}-Instruct`, model, folder);

/** Downloads the files that `folder` lacks. */
export async function downloadModel(id: string, model: Weights, folder: string): Promise<void> {
  const repository = `https://huggingface.co/HuggingFaceTB/${id}`;
  await mkdir(folder, { recursive: true });
  for (const [name, sha256] of Object.entries(model.sha256)) {
    const [url, path] = [`${repository}/resolve/${model.revision}/${name}`, join(folder, name)];
    for (let tries = 1; !existsSync(path); tries++) {
      console.error(`Downloading ${url}`);
      await download(url, path, sha256).catch((error) => {
        if (tries === TRIES) throw error;
        return sleep(2000 * tries);
      });
    }
  }
}

async function download(url: string, path: string, expected: string): Promise<void> {
  const { ok, status, body } = await fetch(url);
  if (!ok || !body) throw new Error(`${url} answered ${status}`);

  // Only a whole file gets the name that later runs trust.
  const partial = `${path}.${process.pid}.part`;
  atExit(() => rmSync(partial, { force: true }));
  const hash = createHash("sha256");
  await pipeline(async function* () {
    for await (const bytes of body) {
      hash.update(bytes);
      yield bytes;
    }
  }, createWriteStream(partial));
  const actual = hash.digest("hex");
  if (actual !== expected) throw new Error(`${url} has SHA-256 ${actual}, not ${expected}`);
  await rename(partial, path);
}
