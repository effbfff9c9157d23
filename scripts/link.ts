// Wraps wasm-bindgen's glue in the `link` function of `js/ffi/link.d.ts`. The glue keeps its one
// instance in module variables; inside a function, each call gets a new one.
//
// The patch relies on the glue's private names, so the build fails unless every part of it applies.
// Only Cargo.lock fixes wasm-bindgen's version: a pin in Cargo.toml would bind dependent crates.

import assert from "node:assert/strict";
import { Script } from "node:vm";

/** The Node host replaces these, to cancel an instance's timers and requests when it ends. */
const GLOBALS = ["fetch", "setTimeout", "clearTimeout"];
/** The imports that `js/ffi/instance.ts` and `js/node` replace. */
const IMPORTS = ["abortIsolate", "drain", "now", "StreamWriter", "pause", "run", "socketPair"];
const CLASSES = ["AgentHandle", "RoutesHandle", "TasksHandle"];

/** What the glue must hold for the patch to work. */
const NEEDED = [
  ...GLOBALS.map((name) => String.raw`(?<![.\w])${name}\((getString|arg0)`),
  ...IMPORTS.map((name) => String.raw`^import \{.*\b${name}\b.*\} from `),
  ...CLASSES.map((name) => `^export class ${name} `),
  String.raw`^function __wbg_get_imports\(\)`,
  String.raw`^function __wbg_finalize_init\(instance, module\) \{[^}]*wasm = instance\.exports;`,
];

/** A call such as `globalThis.fetch()` would get past the replacement. */
const QUALIFIED = new RegExp(String.raw`\b(globalThis|self|window)\.(${GLOBALS.join("|")})\b`);

/** Looks the global up at each call, since an app or a tracer may wrap it later. */
const forwarded = (name: string): string => `${name}: (...args) => ${name}(...args)`;

export function link(glue: string): string {
  for (const pattern of NEEDED) {
    assert(new RegExp(pattern, "m").test(glue), `The glue has nothing that matches ${pattern}`);
  }
  assert(
    !QUALIFIED.test(glue),
    `The glue goes around the patch, with ${glue.match(QUALIFIED)?.[0]}`,
  );
  const importing = /^import \{([\w, ]*)\} from .*$/gm;
  const imports = [...glue.matchAll(importing)];
  const names = imports.map(([, names]) => names);
  const body = glue
    .replace(importing, "")
    .replace(/^export \{.*\};$/gm, "")
    .replace(/^export (?=class |function |const )/gm, "");
  assert(!/^(import|export)\b/m.test(body), "The glue has an import or export of a new form");
  const linker = `const imported = { ${[...names, ...GLOBALS.map(forwarded)]} };
function link(compiled, replace, guard) {
const { ${[...names, ...GLOBALS]} } = { ...imported, ...replace(imported) };
${body}
const { exports } = new WebAssembly.Instance(compiled, __wbg_get_imports());
__wbg_finalize_init({ exports: guard(exports) }, compiled);
return { ${CLASSES} };
}
`;
  // Nothing else in the build parses the result, which a renamed import or a name clash would break.
  assert.doesNotThrow(() => new Script(linker), "The patched glue does not parse");
  return `${imports.map(([line]) => line).join("\n")}\n${linker}export { link };\n`;
}
