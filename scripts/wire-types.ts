// Reads the OpenAPI document or the hooks' schemas, and prints them as TypeScript.

import { text } from "node:stream/consumers";
import { compile, type JSONSchema } from "json-schema-to-typescript";

type Schemas = Record<string, JSONSchema>;

const OPTIONS = { bannerComment: "", additionalProperties: false, format: false };
const BANNER = "// Generated from the Rust types by scripts/generate.";

/** The types of the hooks that users see. The others' comments stay in Rust. */
const PUBLIC = ["Limits", "TaskRecord"];
/** The types of the hooks that are on the wire too. */
const FROM_WIRE = ["AgentEvent", "TaskState"];
/** The messages' types that only those refer to. An answer may have a type of the same name. */
const IN_EVENTS = [
  "Ask",
  "Change",
  "Choice",
  "EndedTurn",
  "Excess",
  "InboxItem",
  "ItemKind",
  "OpenedPrompt",
  "Preview",
  "Progress",
  "Quota",
  "ShownSpend",
];
const BY_HAND = ["Json"];

/** The library would otherwise write out a union again wherever it is used. */
function byName(_: string, value?: JSONSchema): unknown {
  if (value?.prefixItems) return { ...value, items: value.prefixItems };
  const tsType = value?.$ref?.split("/").at(-1);
  return tsType ? { tsType, description: value?.description } : value;
}

/** Biome puts a type on one line only if its first field follows the brace. */
async function declare(name: string, schema: JSONSchema): Promise<string> {
  return (await compile(schema, name, OPTIONS))
    .replace(/\/\*\*\n *\* (.{1,91})\n *\*\//g, "/** $1 */")
    .replace(/\{\n(?!\/)/g, "{ ");
}

/** Copies a schema, with `change` applied to it and to each schema within. */
function map(schema: JSONSchema, change: (it: JSONSchema) => JSONSchema): JSONSchema {
  const isSchema = (key: string, it: unknown) =>
    key !== "properties" && it instanceof Object && !Array.isArray(it);
  return JSON.parse(JSON.stringify(schema), (key, it) => (isSchema(key, it) ? change(it) : it));
}

const undocumented = ({ description: _, default: __, ...it }: JSONSchema) => it;

/** An optional field is left out, and is never null. */
function written(it: JSONSchema): JSONSchema {
  for (const [name, field] of Object.entries<JSONSchema>(it.properties ?? {})) {
    if (Array.isArray(it.required) && it.required.includes(name)) continue;
    if (Array.isArray(field.type)) field.type = field.type[0];
    if (field.anyOf) field.anyOf = field.anyOf.slice(0, 1);
  }
  return it;
}

/** Rust reads an answer after `JSON.stringify`, which takes any value and any kind of list. */
function read(it: JSONSchema): JSONSchema {
  if (it.tsType === "Json") return { tsType: "unknown" };
  if (it.anyOf?.some(({ tsType }) => tsType === "unknown")) return { tsType: "unknown" };
  return written(it);
}

async function wire(schemas: Schemas): Promise<string[]> {
  const { Json: _, ...rest } = schemas;
  return [
    `${BANNER} Times are epoch milliseconds.\n`,
    'import type { Json } from "../shared/context.ts";\n',
    ...(await Promise.all(Object.entries(rest).map(([name, it]) => declare(name, it)))),
  ];
}

interface Contract {
  hooks: { name: string; message: JSONSchema; object: string; answer: JSONSchema }[];
  messages: Schemas;
  answers: Schemas;
}

async function contract({ hooks, messages, answers }: Contract): Promise<string[]> {
  const type = async (schema: JSONSchema) =>
    (await declare("It", schema)).replace(/^export type It =|;\s*$/g, "");
  const members = hooks.map(async ({ name, message, object, answer }) => {
    const answered = answer.type === "null" ? "void" : await type(map(answer, read));
    return `${name}: Hook<${await type(message)}, ${object}, ${answered}>;`;
  });
  const declareAll = (schemas: Schemas, change: typeof read, unused: string[] = []) =>
    Object.entries(schemas)
      .filter(([name]) => ![...FROM_WIRE, ...BY_HAND, ...unused].includes(name))
      .map(async ([name, it]) => {
        if (PUBLIC.includes(name)) return declare(name, map(it, change));
        const bare = await declare(name, map(map(it, undocumented), change));
        return bare
          .replace(/interface (\w+)/, "type $1 =")
          .replace(/\w+\?: never;?/g, "")
          .trim();
      });
  return [
    `${BANNER} \`src/hooks\` documents them.\n`,
    `import type { ${FROM_WIRE} } from "../protocols/wire.ts";`,
    'import type { Caller, Json } from "../shared/context.ts";',
    'import type { Hook, ToolRuntime } from "./dispatcher.ts";\n',
    `export interface Hooks {\n${(await Promise.all(members)).join("\n")}\n}\n`,
    ...(await Promise.all(declareAll(messages, written, IN_EVENTS))),
    ...(await Promise.all(declareAll(answers, read))).map((it) =>
      it.replace(/: (string\[\])/g, ": readonly $1"),
    ),
  ];
}

const given = JSON.parse(await text(process.stdin), byName);
const parts = await (given.hooks ? contract(given) : wire(given.components.schemas));
console.log(parts.join("\n"));
