import { type Schema, type SchemaDraft, Validator } from "@cfworker/json-schema";
import type { StandardJSONSchemaV1, StandardSchemaV1 } from "@standard-schema/spec";
import { then } from "../ffi/dispatcher.ts";
import type { Awaitable } from "../shared/context.ts";
import { BIGINT, describeBigints, describeInput } from "./describe.ts";
import { flatten, isFlat } from "./flatten.ts";
import { repair } from "./repair.ts";
import { allows, type Form, Shape } from "./shape.ts";

/** A JSON Schema for an object: draft 2020-12, unless its `$schema` names another. */
export type JsonSchema = { readonly [keyword: string]: unknown } & (
  | { readonly type: "object" | readonly string[] }
  | { readonly properties: object }
  | { readonly anyOf: readonly object[] }
  | { readonly oneOf: readonly object[] }
  | { readonly allOf: readonly object[] }
  | { readonly $ref: string }
);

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

/** Any schema that the AI SDK takes. One with no JSON Schema is refused only at run time. */
export type FlexibleSchema<Output = unknown> =
  StandardSchemaV1<unknown, Output> | AiSdkSchema<Output> | (() => AiSdkSchema<Output>);

export type Validated = { value: unknown } | { problems: string[] };

export type Validate = (input: unknown) => Awaitable<Validated>;

export interface InputSchema {
  /** With a plain object at its root, as every provider takes it. */
  json: Form;
  /** As it was written, if that has `type: "object"`: MCP 2026-07-28 preserves the other keywords. */
  full: Form;
  /** Arguments that fail as sent get a second try, if they can be repaired within `maxDepth`. */
  validate(input: unknown, maxDepth: number): Awaitable<Validated>;
  /** Writes each `bigint` that the schema declares as a string of digits. */
  store(value: unknown): unknown;
  /** The reverse of `store`. */
  load(value: unknown): unknown;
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
  const standard = isStandard(schema) ? describable(schema) : undefined;
  const { json: written, coercesDates = false } = standard
    ? describeInput(standard)
    : { json: plain(schema as AiSdkSchema | JsonSchema) };
  const finished = (json: Form): Form => (strict && standard ? closed(json) : json);
  const json = finished(flatten(written));

  // Most calls need neither, so a Worker does not build them as it starts.
  const takes = lazy(() => new Shape(written));
  const gives = lazy(() => {
    const output = standard && describeBigints(standard);
    return output && new Shape(output);
  });
  const own = validator(schema);
  const check: Validate = (input) => {
    const problems = coercesDates ? nullDates(takes(), input) : [];
    return problems.length > 0 ? { problems } : own(input);
  };
  return {
    json,
    full: written.type === "object" && !isFlat(written) ? finished(written) : json,
    validate(input, maxDepth) {
      // A strict model writes `null` for a field that it leaves out, which coercion would make 0.
      if (strict) return check(repair(takes(), input, maxDepth) ?? input);
      return then(check(input), (sent) => {
        const repaired = "problems" in sent && repair(takes(), input, maxDepth);
        return repaired ? check(repaired) : sent;
      });
    },
    store: (value) =>
      convertBigints(gives(), value, (it) => (typeof it === "bigint" ? `${it}` : it)),
    load: (value) => convertBigints(gives(), value, (it) => (isDigits(it) ? BigInt(it) : it)),
  };
}

/** The first of a value's problems, for a model to read. */
export function listed(problems: string[]): string {
  return problems.slice(0, 10).join("\n");
}

/** Reports each `null` given for a date, which coercion would read as 1 January 1970. */
function nullDates(shape: Shape, input: unknown): string[] {
  const problems: string[] = [];
  shape.map(input, (value, forms, path) => {
    const wantsDate = value === null && forms.some((form) => form.format === "date-time");
    if (wantsDate && !forms.some((form) => allows(form, "null"))) {
      problems.push(`${path.join(".")}: Expected a date, received null`);
    }
    return value;
  });
  return problems;
}

/** Converts only fields that take no ordinary string, so that stored digits are unambiguous. */
function convertBigints(
  shape: Shape | undefined,
  value: unknown,
  convert: (value: unknown) => unknown,
): unknown {
  if (!shape) return value;
  return shape.map(value, (it, forms) => {
    const strings = forms.filter((form) => allows(form, "string"));
    const isBigint = strings.length > 0 && strings.every((form) => form.format === BIGINT.format);
    return isBigint ? convert(it) : it;
  });
}

function isDigits(value: unknown): value is string {
  return typeof value === "string" && /^-?\d+$/.test(value);
}

function lazy<T>(make: () => T): () => T {
  let made: [T] | undefined;
  return () => {
    made ??= [make()];
    return made[0];
  };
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

function describable(schema: StandardSchemaV1): StandardSchema["~standard"] {
  const standard = (schema as StandardSchema)["~standard"];
  if (!standard.jsonSchema) {
    throw new TypeError(
      "its inputSchema cannot describe itself as JSON Schema; use Zod 4.2 or later, wrap an older " +
        "Zod's in the AI SDK's zodSchema() or Valibot's in toStandardJsonSchema(), or pass plain " +
        "JSON Schema",
    );
  }
  return standard;
}

function closed(json: Form): Form {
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
