import { execFileSync } from "node:child_process";
import { join } from "node:path";

export const ROOT: string = join(import.meta.dirname, "../..");
export const EXAMPLE: string = join(ROOT, "examples/rust");

/** Builds the crate in `folder`, and gives its wrangler config. */
export function build(folder: string): string {
  execFileSync(join(ROOT, "scripts/build-rust-example"), [folder], { stdio: "inherit" });
  return join(folder, "wrangler.toml");
}
