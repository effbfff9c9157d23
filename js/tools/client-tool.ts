// A read that the page runs. It is a question to the client, so its wait is stored like any other.

import { then } from "../ffi/dispatcher.ts";
import { assert } from "../shared/assert.ts";
import { ToolError } from "./results.ts";
import { listed, validator } from "./schema.ts";
import type { ClientTool, Tool } from "./tool.ts";

/** What such a tool returns until the page has answered. Its answer comes under this key. */
export const ON_CLIENT = Symbol("on the client");
export const RESULT = "result";

export function viaClient({ runsOn, ...tool }: ClientTool<unknown>): Tool<unknown> {
  assert(runsOn === "client", 'its runsOn must be "client", or left out');
  assert(tool.effect === "read", 'only a tool with the effect "read" can run on the client');
  assert(Object(tool).execute === undefined, "it runs on the client, so it takes no execute");
  assert(
    tool.outputSchema instanceof Object,
    "it needs an outputSchema, to validate the page's result",
  );
  const validate = validator(tool.outputSchema);
  return {
    ...tool,
    execute(_, { responses: { [RESULT]: response } }) {
      if (!response) return ON_CLIENT;
      if ("errorText" in response) throw new ToolError(`The page failed: ${response.errorText}`);
      if (!("output" in response)) throw new ToolError("The page did not answer.");
      return then(validate(response.output), (result) => {
        if ("value" in result) return result.value;
        throw new ToolError(`The page gave an invalid result:\n${listed(result.problems)}`);
      });
    },
  };
}
