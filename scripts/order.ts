// Orders a module's functions for gzip: `order.ts <module.wasm>`, for a module without names.
//
// gzip finds repetition only within 32 KiB, so each function should follow those that resemble it.
// This names each function for its place, and wasm-opt's `--reorder-functions-by-name` moves it.

import { appendFileSync, readFileSync } from "node:fs";

/** Node's types lack it. */
declare const WebAssembly: {
  Module: { new (wasm: Buffer): object; imports(module: object): { kind: string }[] };
};

/** Functions resemble each other by the runs of this many bytes that they share. */
const RUN_BYTES = 6;
/** How much of the code before it a function is compared with. */
const WINDOW_BYTES = 16_000;
/** A run in more functions than this is within gzip's reach in any order. */
const COMMON = 300;

const CUSTOM_SECTION = 0;
const CODE_SECTION = 10;
const FUNCTION_NAMES = 1;

interface Func {
  index: number;
  bytes: number;
  runs: Run[];
  /** How many of its runs are in the window. */
  shared: number;
}

interface Run {
  holders: Func[];
  /** How many of its holders are in the window. */
  near: number;
}

function bodiesOf(wasm: Buffer): Buffer[] {
  let at = 8;
  const number = (): number => (wasm[at] < 128 ? wasm[at++] : wasm[at++] - 128 + 128 * number());
  const sized = (): Buffer => {
    const size = number();
    at += size;
    return wasm.subarray(at - size, at);
  };
  while (number() !== CODE_SECTION) sized();
  number();
  return Array.from({ length: number() }, sized);
}

function functionsOf(bodies: Buffer[], firstIndex: number): Func[] {
  const runs = new Map<string, Run>();
  return bodies.map((body, place) => {
    const func: Func = { index: firstIndex + place, bytes: body.length, runs: [], shared: 0 };
    const text = body.toString("latin1");
    for (let at = 0; at + RUN_BYTES <= text.length; at++) {
      const key = text.slice(at, at + RUN_BYTES);
      const run = runs.get(key) ?? { holders: [], near: 0 };
      if (run.holders.at(-1) === func) continue;
      runs.set(key, run);
      run.holders.push(func);
      func.runs.push(run);
    }
    return func;
  });
}

/** Moves a function into the window, or out of it. */
function slide(func: Func, step: 1 | -1): void {
  for (const run of func.runs) {
    const wasNear = run.near > 0;
    run.near += step;
    if (wasNear === run.near > 0 || run.holders.length > COMMON) continue;
    for (const holder of run.holders) holder.shared += step;
  }
}

/** Takes next, each time, the function that has most in common with the window. */
function arrange(functions: Func[]): Func[] {
  // A plain share would use up the small functions first, and a plain count the large ones.
  const scale = new Map(functions.map((func) => [func, (func.runs.length + 1) ** 0.75]));
  const order: Func[] = [];
  let [oldest, bytes] = [0, 0];
  while (scale.size > 0) {
    let [next, best] = [functions[0], -1];
    for (const [func, size] of scale) {
      if (func.shared / size > best) [next, best] = [func, func.shared / size];
    }
    scale.delete(next);
    order.push(next);
    slide(next, 1);
    bytes += next.bytes;
    while (bytes > WINDOW_BYTES && order[oldest] !== next) {
      bytes -= order[oldest].bytes;
      slide(order[oldest++], -1);
    }
  }
  return order;
}

const leb128 = (value: number): number[] =>
  value < 128 ? [value] : [128 + (value % 128), ...leb128(value >> 7)];
const sized = (bytes: number[]): number[] => leb128(bytes.length).concat(bytes);
const name = (text: string): number[] => sized([...Buffer.from(text)]);

function nameSection(order: Func[]): Uint8Array {
  const names = order
    .map(({ index }, place) => ({ index, text: String(place).padStart(6, "0") }))
    .sort((a, b) => a.index - b.index)
    .flatMap(({ index, text }) => [...leb128(index), ...name(text)]);
  const map = sized(leb128(order.length).concat(names));
  return Uint8Array.from([CUSTOM_SECTION, ...sized([...name("name"), FUNCTION_NAMES, ...map])]);
}

const path = process.argv[2];
const wasm = readFileSync(path);
const module = new WebAssembly.Module(wasm);
const imported = WebAssembly.Module.imports(module).filter(({ kind }) => kind === "function");
appendFileSync(path, nameSection(arrange(functionsOf(bodiesOf(wasm), imported.length))));
