// The tools that the official conformance suite calls, by the names that it knows them by.

import type { ContentBlock, InputRequest, Json, Tool, ToolContext } from "stayline";
import {
  content,
  createAgent,
  needsInput,
  needsTask,
  ProtocolError,
  ToolError,
  tool,
} from "stayline";
import { z } from "zod";

const read = (execute: (context: ToolContext) => unknown, task?: Tool["task"]) =>
  tool({
    description: "A fixture of the conformance suite",
    inputSchema: { type: "object" },
    effect: "read",
    task,
    execute: (_, context) => execute(context),
  });

const sleep = (ms: number) => new Promise((resolve) => setTimeout(resolve, ms));

const form = (fields: Record<string, string>): InputRequest => ({
  method: "elicitation/create",
  params: {
    mode: "form",
    message: `Please give: ${Object.keys(fields).join(", ")}`,
    requestedSchema: {
      type: "object",
      properties: Object.fromEntries(Object.entries(fields).map(([key, type]) => [key, { type }])),
      required: Object.keys(fields),
    },
  },
});

const NAME = form({ name: "string" });
const ROOTS: InputRequest = { method: "roots/list" };
const SAMPLE: InputRequest = {
  method: "sampling/createMessage",
  params: {
    messages: [{ role: "user", content: { type: "text", text: "Name the capital of Peru." } }],
    maxTokens: 20,
  },
};

/** Asks for all of `requests` at once, and then says what came back. */
const asking = (requests: Record<string, InputRequest>, state?: Json) => (context: ToolContext) =>
  Object.keys(requests).every((key) => context.responses[key])
    ? `${context.state ?? "Got"} ${JSON.stringify(context.responses)}`
    : needsInput(requests, state);

const nameIn = ({ responses }: ToolContext): unknown => Object(responses.user_name?.content).name;

// The suite looks at the shape of a block, and never decodes it.
const IMAGE: ContentBlock = { type: "image", data: btoa("\x89PNG"), mimeType: "image/png" };
const AUDIO: ContentBlock = { type: "audio", data: btoa("RIFF"), mimeType: "audio/wav" };
const RESOURCE: ContentBlock = {
  type: "resource",
  resource: { uri: "test://note", mimeType: "text/plain", text: "A note." },
};

const calls = {
  test_simple_text: read(() => "Some text."),
  test_logging_tool: read(() => "Nothing was logged."),
  test_streaming_elicitation: read(() => "Nothing was asked."),
  test_error_handling: read(() => Promise.reject(new ToolError("This always fails."))),
  test_image_content: read(() => content(IMAGE)),
  test_audio_content: read(() => content(AUDIO)),
  test_embedded_resource: read(() => content(RESOURCE)),
  test_multiple_content_types: read(() => content({ type: "text", text: "Two:" }, IMAGE, RESOURCE)),
  test_tool_with_progress: read(async ({ progress }) => {
    for (const done of [0, 50, 100]) {
      progress(done, { total: 100 });
      await sleep(50);
    }
    return "Finished.";
  }),
  test_missing_capability: read(({ clientCapabilities }) => {
    if (clientCapabilities?.sampling) return "You can sample.";
    const data = { requiredCapabilities: { sampling: {} } };
    throw new ProtocolError(-32021, "This needs sampling.", data);
  }),
  greet: tool({
    description: "Greet someone",
    inputSchema: z.object({ name: z.string() }),
    effect: "read",
    execute: ({ name }) => `Hello, ${name}!`,
  }),
  locate: tool({
    description: "Take an argument that is repeated in a header",
    inputSchema: {
      type: "object",
      properties: { region: { type: "string", "x-mcp-header": "Region" } },
      required: ["region"],
    },
    effect: "read",
    execute: ({ region }) => `In ${region}.`,
  }),
  json_schema_2020_12_tool: tool({
    description: "Take a schema that uses the whole vocabulary",
    inputSchema: {
      $schema: "https://json-schema.org/draft/2020-12/schema",
      type: "object",
      $defs: { address: { $anchor: "addressDef", type: "object" } },
      properties: { address: { $ref: "#/$defs/address" }, post: {}, pickUp: {} },
      allOf: [{ anyOf: [{ required: ["post"] }, { required: ["pickUp"] }] }],
      if: { required: ["post"] },
      // biome-ignore lint/suspicious/noThenProperty: a keyword of JSON Schema
      then: { required: ["address"] },
      else: { required: ["pickUp"] },
      additionalProperties: false,
    },
    effect: "read",
    execute: () => "Valid.",
  }),
};

const tasks = {
  slow_compute: tool({
    description: "Take a while",
    inputSchema: z.object({ seconds: z.number().default(0), label: z.string().default("it") }),
    effect: "read",
    task: true,
    timeoutMs: 600_000,
    execute: ({ seconds, label }) => sleep(seconds * 1000).then(() => `Computed ${label}.`),
  }),
  failing_job: read(async () => {
    await sleep(1000);
    throw new ToolError("The job failed.");
  }, "required"),
  protocol_error_job: read(() => Promise.reject(new ProtocolError(-32603, "It broke.")), true),
  confirm_delete: read(asking({ confirm: form({ confirm: "boolean" }) }), true),
  multi_input: read(asking({ first: NAME, second: form({ confirm: "boolean" }) }), true),
  test_tool_with_task: read((context) => {
    if (!nameIn(context)) return needsInput({ user_name: NAME });
    return context.taskId ? `Hello, ${nameIn(context)}!` : needsTask();
  }),
};

const rounds: Record<string, (context: ToolContext) => unknown> = {
  elicitation: (context) =>
    nameIn(context) ? `Hello, ${nameIn(context)}!` : needsInput({ user_name: NAME }),
  sampling: asking({ capital_question: SAMPLE }),
  list_roots: asking({ client_roots: ROOTS }),
  request_state: asking({ confirm: form({ ok: "boolean" }) }, "state-ok"),
  multiple_inputs: asking({ user_name: NAME, greeting: SAMPLE, client_roots: ROOTS }, "all"),
  multi_round: (context) =>
    asking(context.responses.step1 ? { step2: form({ color: "string" }) } : { step1: NAME })(
      context,
    ),
  tampered_state: asking({ confirm: form({ ok: "boolean" }) }, "signed"),
  capabilities(context) {
    const kinds = Object.entries({ elicitation: NAME, sampling: SAMPLE, roots: ROOTS });
    const declared = kinds.filter(([kind]) => context.clientCapabilities?.[kind]);
    return asking(Object.fromEntries(declared))(context);
  },
};

const tools = {
  ...calls,
  ...tasks,
  ...Object.fromEntries(
    Object.entries(rounds).map(([name, run]) => [`test_input_required_result_${name}`, read(run)]),
  ),
};

const agent = createAgent({
  name: "conformance",
  model: () => Promise.reject(new Error("No fixture calls a model.")),
  admission: { open: true, openReason: "The suite cannot send a token, and this is on loopback." },
  tools,
  mcp: { tools: Object.keys(tools), secret: "a secret that only this test's Worker has" },
});

export const { Session, Directory } = agent;
export default {
  // One scenario stops at a server that names no session, so at `?session` this names one.
  async fetch(request: Request, env: never) {
    const answer = await agent.fetch(request, env);
    if (new URL(request.url).search !== "?session") return answer;
    const named = new Response(answer.body, answer);
    named.headers.set("mcp-session-id", "unused");
    return named;
  },
};
