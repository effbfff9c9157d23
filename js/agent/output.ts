// The `output` option: a schema for a task's last answer.

import type { Validated } from "../ffi/contract.ts";
import { then } from "../ffi/dispatcher.ts";
import { assert } from "../shared/assert.ts";
import type { Awaitable, Json } from "../shared/context.ts";
import { storable } from "../shared/json.ts";
import { compile, type FlexibleSchema, type JsonSchema, listed } from "../tools/schema.ts";

export interface Output {
  schema: object;
  read(answer: string): Awaitable<Validated>;
}

/** Deep enough for any schema, and not for the stack. */
const MAX_DEPTH = 64;

/** Models put JSON in a code fence even when they are told not to. */
const FENCED = /^```\w*\n(.*)\n```$/s;

export function outputOf(given: FlexibleSchema | JsonSchema): Output {
  let compiled: ReturnType<typeof compile>;
  try {
    assert(given instanceof Object, "it must be a schema");
    compiled = compile(given, true);
  } catch (cause) {
    throw new TypeError(`output: ${(cause as Error).message}`, { cause });
  }
  const { $schema: _, ...schema } = compiled.full;
  return {
    schema,
    read(answer) {
      let value: unknown;
      try {
        value = JSON.parse(answer.trim().replace(FENCED, "$1"));
      } catch {
        return { problems: "That answer was not JSON." };
      }
      return then(compiled.validate(value, MAX_DEPTH), (result) =>
        "problems" in result
          ? { problems: `That answer did not fit its schema:\n${listed(result.problems)}` }
          : { output: storable("output", compiled.store(result.value)) as Json },
      );
    },
  };
}
