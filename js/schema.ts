import { type Schema, type SchemaDraft, Validator } from "@cfworker/json-schema";
import type { StandardJSONSchemaV1, StandardSchemaV1 } from "@standard-schema/spec";
import { then } from "./callbacks.ts";
import type { Awaitable } from "./context.ts";

/** A JSON Schema for an object: draft 2020-12, unless its `$schema` names another. */
export interface JsonSchema {
  readonly type: "object";
  readonly [keyword: string]: unknown;
}

/** A validator that can also describe itself to a model, as those of Zod 4 and ArkType can. */
export type StandardSchema<Output = unknown> = StandardSchemaV1<unknown, Output> &
  StandardJSONSchemaV1<unknown, Output>;

/** What the AI SDK's `jsonSchema()`, `zodSchema()` and the like return. */
export interface AiSdkSchema<Output = unknown> {
  _type: Output;
  readonly jsonSchema: unknown;
  validate?(
    value: unknown,
  ): Awaitable<{ success: true; value: Output } | { success: false; error: Error }>;
}

/** Any schema that the AI SDK takes. Not every one can describe itself, which only a run shows. */
export type FlexibleSchema<Output = unknown> =
  StandardSchemaV1<unknown, Output> | AiSdkSchema<Output> | (() => AiSdkSchema<Output>);

export type Validated = { value: unknown } | { problems: string[] };

export type Validate = (input: unknown) => Awaitable<Validated>;

export interface InputSchema {
  json: Record<string, unknown>;
  validate: Validate;
}

type AnySchema = FlexibleSchema | JsonSchema;

const AI_SDK_SCHEMA = Symbol.for("vercel.ai.schema");

const DRAFTS: Record<string, SchemaDraft> = {
  "draft-04": "4",
  "draft-07": "7",
  "2019-09": "2019-09",
  "2020-12": "2020-12",
};

/** `strict` closes the objects that a validator leaves open, as a provider's strict mode demands. */
export function compile(given: AnySchema, strict = false): InputSchema {
  const schema = forced(given);
  const json = isStandard(schema) ? described(schema, strict) : plain(schema);
  if (json.type !== "object") throw new TypeError("its inputSchema must describe an object");
  return { json, validate: validator(schema) };
}

export function validator(given: AnySchema): Validate {
  const schema = forced(given);
  if (isStandard(schema)) {
    return (input) =>
      then(schema["~standard"].validate(input), (result) =>
        result.issues ? { problems: result.issues.map(describe) } : { value: result.value },
      );
  }
  if (!isAiSdk(schema)) return fromJson(schema, "2020-12");
  const { validate } = schema;
  if (!validate) return fromJson(plain(schema), "7");
  return (input) =>
    then(validate(input), (it) =>
      it.success ? { value: it.value } : { problems: [it.error.message] },
    );
}

/** ArkType's schemas are functions too. */
function forced(schema: AnySchema): StandardSchemaV1 | AiSdkSchema | JsonSchema {
  return typeof schema === "function" && !isStandard(schema) ? schema() : schema;
}

function isStandard(schema: object): schema is StandardSchemaV1 {
  return "~standard" in schema;
}

function isAiSdk(schema: object): schema is AiSdkSchema {
  return AI_SDK_SCHEMA in schema;
}

function plain(schema: AiSdkSchema | JsonSchema): Record<string, unknown> {
  const json = Object(isAiSdk(schema) ? schema.jsonSchema : schema);
  if (typeof json.then === "function") {
    throw new TypeError("its JSON Schema is a promise; await that before you define the tool");
  }
  return json;
}

function described(schema: StandardSchemaV1, strict: boolean): Record<string, unknown> {
  const { jsonSchema } = (schema as StandardSchema)["~standard"];
  if (!jsonSchema) {
    throw new TypeError(
      "its inputSchema cannot describe itself as JSON Schema; use Zod 4.2 or later, wrap an older " +
        "Zod's in the AI SDK's zodSchema() or Valibot's in toStandardJsonSchema(), or pass plain " +
        "JSON Schema",
    );
  }
  const json = jsonSchema.input({ target: "draft-2020-12" });
  if (!strict) return json;
  return JSON.parse(JSON.stringify(json), (_, node) =>
    node?.type === "object" && node.properties ? { additionalProperties: false, ...node } : node,
  );
}

function describe({ path = [], message }: StandardSchemaV1.Issue): string {
  const keys = path.map((segment) => String(typeof segment === "object" ? segment.key : segment));
  return keys.length > 0 ? `${keys.join(".")}: ${message}` : message;
}

function fromJson(schema: Record<string, unknown>, otherwise: SchemaDraft): Validate {
  const draft = Object.entries(DRAFTS).find(([name]) => String(schema.$schema).includes(name));
  // The validator annotates the schema that it is given.
  const checker = new Validator(structuredClone(schema) as Schema, draft?.[1] ?? otherwise);
  return (value) => {
    const { valid, errors } = checker.validate(value);
    return valid ? { value } : { problems: errors.map((e) => `${e.instanceLocation}: ${e.error}`) };
  };
}
