// The build's patch to wasm-bindgen's glue.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { link } from "../../scripts/link.ts";

const glue = readFileSync(new URL("../../dist/wasm/stayline.js", import.meta.url), "utf8");

const CHANGES: [from: string, to: string][] = [
  ["= setTimeout(", "= globalThis.setTimeout("],
  ["= fetch(getString", "= self.fetch(getString"],
  ["  clearTimeout(arg0)", "  arg0.close()"],
  ["= arg0.fetch(getString", "= globalThis.fetch(getString"],
  ["{ abortIsolate }", "{ abort }"],
  [" now,", " clock,"],
  [" pause,", " rest,"],
  [" run }", " start }"],
  [" drain,", " pump,"],
  [" sized,", " sized as fixed,"],
  ["drain, StreamWriter }", "drain, Outlet2 }"],
  ["export class TasksHandle", "class TasksHandle"],
  ["export class RoutesHandle", "class RoutesHandle"],
  ["export class AgentHandle", "class AgentHandle"],
  ["function __wbg_get_imports()", "function __wbg_get_imports(memory)"],
  ["function __wbg_finalize_init(instance, module)", "function __wbg_finalize_init(exports)"],
  ["function __wbg_get_imports", "let guard;\nfunction __wbg_get_imports"],
  ["export { initSync, __wbg_init as default };", "export default __wbg_init;"],
  ["wasm = instance.exports;", "wasm = instance;"],
  ["export class AgentHandle", 'import * as direct from "./a.js";\nexport class AgentHandle'],
];

test("the build fails if the glue has changed under its patch", () => {
  link(glue);
  for (const [from, to] of CHANGES) assert.throws(() => link(glue.replace(from, to)), /glue/, to);
});
