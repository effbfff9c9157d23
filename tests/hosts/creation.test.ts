import assert from "node:assert/strict";
import { after, test } from "node:test";
import { Client } from "../support/client.ts";
import { bundleForHost, startServer } from "../support/hosts.ts";

const entry = await bundleForHost(new URL("../workers/creation.ts", import.meta.url));
const server = await startServer({ entry, objects: {} });
after(() => server.stop());

const AGENT = { name: "a", model: "<model>", authenticate: "<function>" };
const TOOL = {
  description: "d",
  inputSchema: { type: "object" },
  effect: "read",
  execute: "<function>",
};
const COMMAND = { description: "d", run: "<function>" };

const create = async (changes: object) =>
  (await new Client(server.url).post("/", { ...AGENT, ...changes })).body;
const tool = (changes: object) => ({ tools: { t: { ...TOOL, ...changes } } });
const admission = (value: unknown) => ({ authenticate: undefined, admission: value });

test("createAgent takes sound options", async () => {
  for (const changes of [
    tool({ approval: { role: "staff" }, version: "2", timeoutMs: 1 }),
    { model: "<function>", system: "<function>", commands: { go: COMMAND }, limits: { queue: 0 } },
    tool({ description: undefined, type: "dynamic", title: "T", deferLoading: false }),
    { model: { specificationVersion: "v3", doStream: "<function>" } },
    tool({ inputSchema: "<zod date or text>" }),
    admission({ token: "t" }),
    admission({ open: true, openReason: "a demo" }),
  ]) {
    assert.deepEqual(await create(changes), { created: "a" });
  }
});

const REFUSED: [string, object, RegExp][] = [
  ["no name", { name: "" }, /name/],
  ["no model", { model: undefined }, /model.*openai\(/],
  ["a model's name for a model", { model: "gpt" }, /model.*openai\(/],
  ["a model's options without openai()", { model: { model: "gpt" } }, /model.*openai\(/],
  ["no way to tell who calls", admission(undefined), /authenticate.*admission/],
  ["two ways to tell who calls", { admission: { token: "t" } }, /not both/],
  ["a bare token for admission", admission("t"), /admission.*token/],
  ["open admission with no reason", admission({ open: true, openReason: " " }), /openReason/],
  [
    "open admission with a token",
    admission({ open: true, openReason: "r", token: "t" }),
    /token.*open/,
  ],
  ["an authenticate that is no function", { authenticate: true }, /authenticate.*function/],
  ["a context that is no function", { context: { locale: "de" } }, /context.*function/],
  ["a system prompt that is no text", { system: ["a", "b"] }, /system.*string/],
  ["a misspelt option", { allowOrigins: [] }, /allowOrigins.*allowedOrigins/],
  ["a misspelt binding", { bindings: { sessions: "S" } }, /sessions.*session/],
  ["a misspelt limit", { limits: { bodySize: 1 } }, /bodySize.*bodyBytes/],
  ["a negative limit", { limits: { attempts: -1 } }, /attempts.*whole number/],
  [
    "tasks that are erased while they count as repeats",
    { limits: { retentionMs: 1000 } },
    /retentionMs.*at least.*repeatMs.*600000/,
  ],
  ["a limit as text", { limits: { attempts: "3" } }, /attempts.*whole number/],
  ["a wildcard origin", { allowedOrigins: ["*"] }, /allowedOrigins.*https:/],
  ["an origin with no scheme", { allowedOrigins: ["localhost:3000"] }, /allowedOrigins.*https:/],
  ["one origin outside a list", { allowedOrigins: "https://a.example" }, /allowedOrigins.*list/],
  ["a publicUrl that is no URL", { publicUrl: "agent.example" }, /publicUrl/],
  ["tools in a list", { tools: [TOOL] }, /tools.*by name/],
  ["a tool name that providers refuse", { tools: { "a b": TOOL } }, /a b.*name/],
  ["a tool with no effect", tool({ effect: undefined }), /tool t: it needs an effect/],
  ["a description that varies", tool({ description: "<function>" }), /description.*string/],
  ["a tool with no execute", tool({ execute: undefined }), /execute/],
  ["a tool with no schema", tool({ inputSchema: undefined }), /inputSchema/],
  ["a misspelt approval", tool({ needApproval: true }), /needApproval.*approval/],
  ["a needsApproval that is text", tool({ needsApproval: "yes" }), /needsApproval.*boolean/],
  ["two approval rules", tool({ needsApproval: true, approval: false }), /both/],
  ["a provider's tool", tool({ type: "provider", id: "a.b", args: {} }), /tool t.*provider/],
  ["onInputStart", tool({ onInputStart: "<function>" }), /onInputStart.*honoured/],
  ["onInputDelta", tool({ onInputDelta: "<function>" }), /onInputDelta.*honoured/],
  ["deferLoading", tool({ deferLoading: true }), /deferLoading.*honoured/],
  ["a read that must not run twice", tool({ replay: "never" }), /replay.*"write"/],
  ["a JSON Schema that is still to come", tool({ inputSchema: "<promised>" }), /promise/],
  [
    "a language model of another specification",
    { model: { specificationVersion: "v1", doStream: "<function>" } },
    /v2, v3, v4/,
  ],
  ["approval: true", tool({ approval: true }), /"caller"/],
  ["a time-out of zero", tool({ timeoutMs: 0 }), /timeoutMs/],
  ["a schema for a string", tool({ inputSchema: "<zod string>" }), /object/],
  ["a schema that JSON cannot hold", tool({ inputSchema: "<zod date>" }), /tool t.*Date/],
  ["a Valibot date", tool({ inputSchema: "<valibot date>" }), /Date at at.*coerce/],
  ["a field that no model could fill", tool({ inputSchema: "<zod optional set>" }), /Set at tags/],
  ["a union with no object", tool({ inputSchema: { anyOf: [{ type: "string" }] } }), /object/],
  ["a schema that is only itself", tool({ inputSchema: { $ref: "#" } }), /object/],
  [
    "a schema that cannot describe itself",
    tool({ inputSchema: "<valibot>" }),
    /toStandardJsonSchema/,
  ],
  ["a tool that askUser would hide", { askUser: true, tools: { ask_user: TOOL } }, /rename/],
  ["a command that is built in", { commands: { clear: COMMAND } }, /clear.*built in/],
  ["a command with a slash", { commands: { "/go": COMMAND } }, /slash/],
  ["a command with no run", { commands: { go: { description: "d" } } }, /go.*run/],
];

for (const [what, changes, remedy] of REFUSED) {
  test(`createAgent refuses ${what}`, async () => {
    assert.match((await create(changes)).threw ?? "it was accepted", remedy);
  });
}
