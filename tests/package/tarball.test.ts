import assert from "node:assert/strict";
import { existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { after, test } from "node:test";
import { tempFolder } from "../support/exit.ts";
import { blocksOf, runTests } from "../support/manual.ts";
import { assertApprovedTurn, assertConsole, mountedVars, startScript } from "../support/mounted.ts";
import { RUNTIMES } from "../support/runtime.ts";
import { wranglerDev } from "../support/wrangler.ts";
import { createProject, ROOT, run } from "./project.ts";

const VITE = ["vite@8.4.6", "@cloudflare/vite-plugin@1.72.0"];

const tool = (name: string): string => join(ROOT, "node_modules/.bin", name);

/** One folder may hold both Rust and the tools that a user has, so those are linked. */
function takeRustOffPath(): void {
  const kept = tempFolder();
  for (const name of ["node", "npm", "deno", "bun", "sh"]) {
    symlinkSync(run(ROOT, "sh", "-c", `command -v ${name}`), join(kept, name));
  }
  const hasRust = (folder: string) => ["cargo", "rustc"].some((it) => existsSync(join(folder, it)));
  const folders = process.env.PATH?.split(delimiter) ?? [];
  process.env.PATH = [kept, ...folders.filter((folder) => !hasRust(folder))].join(delimiter);
  assert.throws(() => run(ROOT, "cargo", "--version"), /ENOENT/);
}

const packed = tempFolder();
const name = run(ROOT, "npm", "pack", "--silent", "--ignore-scripts", "--pack-destination", packed);
const tarball = join(packed, name);
takeRustOffPath();
const project = createProject(tarball, ...VITE);

test("publint finds nothing", () => {
  assert.match(run(ROOT, tool("publint"), "run", tarball, "--strict"), /All good/);
});

test("the types resolve, as those of an ESM-only package", () => {
  const options = ["--profile", "esm-only", "--no-definitely-typed"];
  assert.match(run(ROOT, tool("attw"), tarball, ...options), /stayline\/node/);
});

for (const [module, resolution] of [
  ["nodenext", "nodenext"],
  ["preserve", "bundler"],
]) {
  test(`a strict consumer gets tool inputs and env by inference, with ${resolution}`, () => {
    const options = ["--module", module, "--moduleResolution", resolution];
    assert.equal(run(project, tool("tsc"), "-p", "tsconfig.types.json", ...options), "");
  });
}

for (const [runtime, command] of Object.entries(RUNTIMES)) {
  test(`it streams a turn with an approval, and serves the console, on ${runtime}`, async () => {
    const origin = await startScript([...command, "server.js"], project);
    await assertApprovedTurn(origin);
    await assertConsole(`${origin}/agent/console`);
  });
}

test("the manual's tests pass with the installed kit", () => {
  const files = blocksOf("docs/testing.md").filter(({ file }) => file);
  const folder = join(project, "kit");
  mkdirSync(folder);
  for (const { file = "", content } of files) writeFileSync(join(folder, file), content);
  assert.match(runTests(folder), /pass 2\b.*fail 0\b/s);
});

test("it streams a turn with an approval, and serves the console, under wrangler dev", async () => {
  const config = join(project, "console.toml");
  const line = 'assets = { directory = "node_modules/stayline/dist/www" }';
  writeFileSync(config, `${line}\n${readFileSync(join(project, "worker.toml"))}`);
  const server = await wranglerDev({ config, vars: await mountedVars(), health: "/agent/health" });
  after(() => server.stop());
  await assertApprovedTurn(server.url);
  await assertConsole(`${server.url}/console`);
  const told = await fetch(`${server.url}/.well-known/stayline`);
  assert.deepEqual(await told.json(), { basePath: "/agent" });
});

for (const mode of ["dev", "preview"]) {
  test(`it streams a turn with an approval under vite ${mode}`, async () => {
    const vars = Object.entries(await mountedVars()).map(([name, value]) => `${name}=${value}`);
    writeFileSync(join(project, ".dev.vars"), vars.join("\n"));
    const vite = join(project, "node_modules/.bin/vite");
    if (mode === "preview") run(project, vite, "build");
    await assertApprovedTurn(await startScript([vite, mode, "--host", "127.0.0.1"], project));
  });
}
