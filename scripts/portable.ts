// Makes wasm-bindgen's output fit for any host and any consumer.

import { readFileSync, writeFileSync } from "node:fs";

/** The globals through which an instance keeps work going, for its owner to replace. */
const GLOBALS = ["fetch", "setTimeout", "clearTimeout"];

/** The compiled module, as workerd gives it for an import. No file is read, so any bundler can. */
function inline(wasm: Buffer): string {
  return `const text = atob("${wasm.toString("base64")}");
const bytes = new Uint8Array(text.length);
for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
export default new WebAssembly.Module(bytes);
`;
}

/** The glue keeps its one instance in module variables. Inside a function, each call has its own. */
function link(glue: string): string {
  const importing = /^import \{(.*)\} from .*$/gm;
  const imports = [...glue.matchAll(importing)];
  const names = imports.map(([, names]) => names);
  const body = glue
    .replace(importing, "")
    .replace(/^export \{.*$/gm, "")
    .replace(/^export /gm, "");
  return `${imports.map(([line]) => line).join("\n")}
const imported = { ${names} };
export function link(compiled, replace, guard) {
const { ${[...names, ...GLOBALS]} } = { ...imported, ...replace(imported) };
${body}
const { exports } = new WebAssembly.Instance(compiled, __wbg_get_imports());
__wbg_finalize_init({ exports: guard(exports) }, compiled);
return { AgentHandle };
}
`;
}

/** Every waking of a future queues a microtask, and workerd's own way costs far more than a promise. */
function quickened(glue: string): string {
  return `const resolved = Promise.resolve();
const queueMicrotask = (task) => void resolved.then(() => {
  try {
    task();
  } catch (trap) {
    globalThis.queueMicrotask(() => { throw trap; });
  }
});
${glue}`;
}

/** The types use `Symbol.dispose`, which a consumer's `lib` may lack. */
function selfContained(types: string): string {
  return `/// <reference lib="esnext.disposable" />\n${types}`;
}

const read = (name: string): Buffer => readFileSync(`dist/wasm/${name}`);
const write = (name: string, text: string): void => writeFileSync(`dist/wasm/${name}`, text);

write("inline.js", inline(read("stayline_bg.wasm")));
write("link.js", link(read("stayline.js").toString()));
write("stayline.js", quickened(read("stayline.js").toString()));
write("stayline.d.ts", selfContained(read("stayline.d.ts").toString()));
