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

export type Validated = { value: unknown } | { problems: string[] };

export interface InputSchema {
  json: Record<string, unknown>;
  validate(input: unknown): Awaitable<Validated>;
}

const DRAFTS: Record<string, SchemaDraft> = {
  "draft-04": "4",
  "draft-07": "7",
  "2019-09": "2019-09",
};

export function compile(schema: StandardSchema | JsonSchema): InputSchema {
  const compiled = isStandard(schema) ? fromStandard(schema) : fromJson(schema);
  if (compiled.json.type !== "object")
    throw new TypeError("its inputSchema must describe an object");
  return compiled;
}

function isStandard(schema: StandardSchema | JsonSchema): schema is StandardSchema {
  return "~standard" in schema;
}

function fromStandard({ "~standard": standard }: StandardSchema): InputSchema {
  if (!standard.jsonSchema) {
    throw new TypeError(
      "its inputSchema cannot describe itself as JSON Schema; use Zod 4.2 or later, wrap a " +
        "Valibot schema in toStandardJsonSchema(), or pass plain JSON Schema",
    );
  }
  return {
    json: standard.jsonSchema.input({ target: "draft-2020-12" }),
    validate: (input) =>
      then(standard.validate(input), (result) =>
        result.issues ? { problems: result.issues.map(describe) } : { value: result.value },
      ),
  };
}

function describe({ path = [], message }: StandardSchemaV1.Issue): string {
  const keys = path.map((segment) => String(typeof segment === "object" ? segment.key : segment));
  return keys.length > 0 ? `${keys.join(".")}: ${message}` : message;
}

function fromJson(schema: JsonSchema): InputSchema {
  const draft = Object.entries(DRAFTS).find(([name]) => String(schema.$schema).includes(name));
  // The validator annotates the schema that it is given.
  const validator = new Validator(structuredClone(schema) as Schema, draft?.[1] ?? "2020-12");
  return {
    json: schema,
    validate(value) {
      const { valid, errors } = validator.validate(value);
      return valid
        ? { value }
        : { problems: errors.map((e) => `${e.instanceLocation}: ${e.error}`) };
    },
  };
}
