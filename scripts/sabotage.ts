// Builds one scratch copy of the crate with every break in it, and turns them on one at a time.

import { execFileSync, spawnSync } from "node:child_process";
import { cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { parseArgs } from "node:util";
import { breaks } from "../tests/simulation/breaks.ts";

const SEEDS = process.env.SEEDS ?? "0..3000";
const TARGET = resolve(process.env.CARGO_TARGET_DIR ?? "target");
const SCRATCH = `${TARGET}/sabotage`;

const SWITCH = `
fn is_broken(number: &str) -> bool {
    static BREAK: std::sync::OnceLock<String> = std::sync::OnceLock::new();
    BREAK.get_or_init(|| std::env::var("BREAK").unwrap_or_default()) == number
}`;

function replaceOnce(text: string, find: string, replace: string, where: string): string {
  const pieces = text.split(find);
  if (pieces.length !== 2) {
    throw new Error(`${where} must have \`${find}\` once, and has it ${pieces.length - 1} times`);
  }
  return pieces.join(replace);
}

/** The files that differ in the copy. */
function patched(): Map<string, string> {
  const files = new Map<string, string>();
  const patch = (file: string, find: string, replace: string, purpose: string) => {
    const text = files.get(file) ?? readFileSync(file, "utf8");
    files.set(file, replaceOnce(text, find, replace, `For "${purpose}", ${file}`));
  };
  for (const [number, { name, file, find, replace }] of breaks.entries()) {
    patch(`src/${file}`, find, replace.replaceAll("BROKEN", `crate::is_broken("${number}")`), name);
  }
  patch("src/lib.rs", "mod text;", `mod text;${SWITCH}`, "the switch");
  // Cargo keeps these apart from the real crate's build, and still shares its dependencies.
  patch("Cargo.toml", 'name = "stayline"', 'name = "sabotaged"', "the copy");
  patch("Cargo.toml", 'crate-type = ["cdylib", "rlib"]', 'name = "stayline"', "the copy");
  patch("Cargo.toml", 'members = ["examples/rust", "xtask"]', "", "the copy");
  return files;
}

function checkEachCheckerHasABreak(): void {
  const checkers = readdirSync("tests/simulation/check").map((file) => file.replace(/\.rs$/, ""));
  const spared = checkers.filter((it) => it !== "mod" && breaks.every((b) => b.checker !== it));
  if (spared.length > 0) throw new Error(`No break shows that these can fail: ${spared}`);
}

/** Gives the path of the simulation's executable. */
function build(files: Map<string, string>): string {
  rmSync(SCRATCH, { recursive: true, force: true });
  for (const path of ["Cargo.lock", "src", "tests/simulation", "tests/sqlite"]) {
    cpSync(path, `${SCRATCH}/${path}`, { recursive: true });
  }
  for (const [file, text] of files) writeFileSync(`${SCRATCH}/${file}`, text);
  const command = [
    ...["test", "--quiet", "--no-run", "--test=simulation", `--target-dir=${TARGET}`],
    "--message-format=json-render-diagnostics",
    "--config=profile.test.package.sabotaged.debug=false",
  ];
  const messages = execFileSync("cargo", command, {
    cwd: SCRATCH,
    encoding: "utf8",
    stdio: ["ignore", "pipe", "inherit"],
  });
  const lines = messages.trim().split("\n");
  return lines.map((line) => JSON.parse(line)).find((it) => it.target?.name === "simulation")
    .executable;
}

/** The first seed that fails, and what it fails. */
function simulate(executable: string, settings: Record<string, string>) {
  const { status, stderr } = spawnSync(
    executable,
    ["--exact", "the_promises_hold_for_each_seed", "--nocapture"],
    { env: { ...process.env, RUST_BACKTRACE: "0", ...settings }, encoding: "utf8" },
  );
  const [, seed, objector] = stderr.match(/^seed (\d+) failed (.+?), under/m) ?? [];
  return { passed: status === 0, seed, objector };
}

const options = { check: { type: "boolean" } } as const;
const { values, positionals } = parseArgs({ options, allowPositionals: true });
const chosen = [...breaks.entries()].filter(
  ([, { name, checker }]) =>
    positionals.length === 0 || positionals.some((it) => it === checker || it === name),
);
if (chosen.length === 0) throw new Error(`No break or checker is named ${positionals}`);
const files = patched();
checkEachCheckerHasABreak();
if (values.check) {
  console.log(`All ${breaks.length} breaks apply.`);
} else {
  const executable = build(files);
  let caught = 0;
  for (const [number, { name, checker }] of chosen) {
    const settings = { SEEDS, BREAK: `${number}`, CHECKER: checker };
    const { seed, objector } = simulate(executable, settings);
    let verdict = `caught by ${checker} at seed ${seed}`;
    if (seed === undefined) verdict = `NOT CAUGHT by ${checker} in seeds ${SEEDS}`;
    else if (objector !== checker) verdict = `NOT JUDGED, since seed ${seed} failed ${objector}`;
    else if (!simulate(executable, { SEEDS: seed }).passed) verdict = `SEED ${seed} FAILS UNBROKEN`;
    else caught += 1;
    console.log(`${name}: ${verdict}`);
  }
  console.log(`${caught} of ${chosen.length} breaks were caught.`);
  if (caught < chosen.length) process.exitCode = 1;
}
