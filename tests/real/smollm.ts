import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, rename, writeFile } from "node:fs/promises";
import { join } from "node:path";

const REVISION = "12fd25f77366fa6b3b4b768ec3050bf629380bac";
const SOURCE = `https://huggingface.co/HuggingFaceTB/SmolLM2-135M-Instruct/resolve/${REVISION}`;
const SHA256 = {
  "config.json": "8eb740e8bbe4cff95ea7b4588d17a2432deb16e8075bc5828ff7ba9be94d982a",
  "generation_config.json": "87b916edaaab66b3899b9d0dd0752727dff6666686da0504d89ae0a6e055a013",
  "model.safetensors": "5af571cbf074e6d21a03528d2330792e532ca608f24ac70a143f6b369968ab8c",
  "special_tokens_map.json": "2b7379f3ae813529281a5c602bc5a11c1d4e0a99107aaa597fe936c1e813ca52",
  "tokenizer.json": "9ca9acddb6525a194ec8ac7a87f24fbba7232a9a15ffa1af0c1224fcd888e47c",
  "tokenizer_config.json": "4ec77d44f62efeb38d7e044a1db318f6a939438425312dfa333b8382dbad98df",
};

/** Downloads the model (270 MB) unless `cache` has it, and gives its folder. */
export async function downloadSmolLM(cache: string): Promise<string> {
  const folder = join(cache, `smollm2-135m-${REVISION.slice(0, 8)}`);
  await mkdir(folder, { recursive: true });
  for (const [name, expected] of Object.entries(SHA256)) {
    const path = join(folder, name);
    if (existsSync(path)) continue;

    const response = await fetch(`${SOURCE}/${name}`);
    if (!response.ok) throw new Error(`${SOURCE}/${name} answered ${response.status}`);
    const bytes = new Uint8Array(await response.arrayBuffer());
    const actual = createHash("sha256").update(bytes).digest("hex");
    if (actual !== expected) throw new Error(`${name} has SHA-256 ${actual}, not ${expected}`);

    // Only a whole file gets the name that later runs trust.
    const partial = `${path}.${process.pid}.part`;
    await writeFile(partial, bytes);
    await rename(partial, path);
  }
  return folder;
}
