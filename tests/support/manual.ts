// The files that a page of the manual tells its reader to write.

import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import MarkdownIt from "markdown-it";
import { tempFolder } from "./exit.ts";

export const ROOT: string = join(import.meta.dirname, "../..");

const PACKAGES = ["@hono", "@types", "stripe", "zod"];

/** A project with each block of `page` whose first line names a file, and the files in `rest`. */
export function projectFrom(page: string, rest?: string): string {
  const folder = tempFolder();
  if (rest) cpSync(join(ROOT, rest), folder, { recursive: true });
  for (const { type, content } of new MarkdownIt().parse(
    readFileSync(join(ROOT, page), "utf8"),
    {},
  )) {
    const name = type === "fence" && content.match(/^(?:\/\/|#) ([\w-]+\.\w+)\n/)?.[1];
    if (name) writeFileSync(join(folder, name), content);
  }
  writeFileSync(join(folder, "package.json"), '{ "type": "module" }');
  const config = { extends: join(ROOT, "tests/tsconfig.json"), include: ["*.ts"] };
  writeFileSync(join(folder, "tsconfig.json"), JSON.stringify(config));
  mkdirSync(join(folder, "node_modules"));
  symlinkSync(ROOT, join(folder, "node_modules/stayline"));
  for (const name of PACKAGES) {
    symlinkSync(join(ROOT, "node_modules", name), join(folder, "node_modules", name));
  }
  return folder;
}

/** Throws at an error, which it prints. */
export function checkTypes(project: string): void {
  execFileSync(join(ROOT, "node_modules/.bin/tsc"), ["-p", project], { stdio: "inherit" });
}
