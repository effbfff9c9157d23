// The files that a page of the manual tells its reader to write.

import { execFileSync, spawnSync } from "node:child_process";
import { cpSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import MarkdownIt from "markdown-it";
import { tempFolder } from "./exit.ts";

export const ROOT: string = join(import.meta.dirname, "../..");

const PACKAGES = [
  "@ai-sdk",
  "@hono",
  "@modelcontextprotocol",
  "@pydantic",
  "@types",
  "ai",
  "hono",
  "react",
  "stripe",
  "zod",
];

export interface Block {
  language: string;
  content: string;
  /** The file that its first line names, if it does. */
  file?: string;
}

/** The code blocks of `page`, in order. */
export function blocksOf(page: string): Block[] {
  const tokens = new MarkdownIt().parse(readFileSync(join(ROOT, page), "utf8"), {});
  return tokens
    .filter(({ type }) => type === "fence")
    .map(({ info, content }) => ({
      language: info,
      content,
      file: content.match(/^(?:\/\/|#) ([\w.-]+\.\w+)\n/)?.[1],
    }));
}

/** A project with each block of `page` whose first line names a file, and the files in `rest`. */
export function projectFrom(page: string, rest?: string): string {
  const folder = projectOf(rest);
  for (const { file, content } of blocksOf(page)) {
    if (file) writeFileSync(join(folder, file), content);
  }
  return folder;
}

/** A project that has Stayline installed, and a copy of the files in `source`. */
export function projectOf(source?: string): string {
  const folder = tempFolder();
  if (source) cpSync(join(ROOT, source), folder, { recursive: true });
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

/** Runs some of a project's files under `node --test`, and gives the report. */
export function runTests(project: string, ...files: string[]): string {
  // With this variable, the runner would take itself for a child of ours.
  const env = { ...process.env, NODE_TEST_CONTEXT: undefined };
  const args = ["--test", "--test-reporter=spec", ...files];
  return spawnSync(process.execPath, args, { cwd: project, env, encoding: "utf8" }).stdout;
}
