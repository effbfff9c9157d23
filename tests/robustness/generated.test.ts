// No request, well-formed or not, gets a panic or a 500. FUZZ=100 sends a hundred times as many, and
// SEED chooses others.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { describe, test } from "node:test";
import { generateSync } from "json-schema-faker";
import { upload } from "../files/fixture.ts";
import { A2a, ABOUT, decision, message, promptsIn, startReceiver } from "../support/a2a.ts";
import { type Json, STAFF, startApp } from "../support/app.ts";
import { history, partsOf, userMessage } from "../support/chat.ts";
import { Contract } from "../support/contract.ts";
import { APPROVE, MODERN, userOf } from "../support/mcp.ts";
import { type Draw, forEachDraw } from "./draw.ts";

const DOCUMENT = new URL("../../src/protocol/openapi/document.json", import.meta.url);
const document: Json = JSON.parse(readFileSync(DOCUMENT, "utf8"));
const contract = new Contract(document);
const receiver = await startReceiver();
const app = await startApp({
  // Each stream and each wait ends soon, so that every response can be read whole.
  limits: { streamMs: 40, blockingMs: 40 },
  usage: true,
  supportRoles: ["staff"],
  a2a: { ...ABOUT, pushOrigins: [receiver.origin], extended: true },
  mcp: { tools: ["look", "pay", "note", "refund"], ask: true, secret: "s".repeat(32) },
});
app.hooks.card = () => ({ description: "More" });

/** A caller with something of every kind under way, so that requests get past the look-ups. */
async function stage() {
  const { staff, customer } = app.tenant();
  const chat = customer(false, ["staff", "operator"]);
  const other = customer(STAFF);
  const waiting = await other.begin([{ name: "pay", args: { cents: 1 } }], { detach: true });
  const approval = await staff.item();

  other.act = () => ({ handOff: STAFF });
  await other.call("look", { order: "A1" }, other.owner.session("desk"));
  const [, { id: handoff }] = await staff.listed("/inbox", 2);
  await chat.owner.post(`/inbox/${handoff}/claim`, {});
  await other.call("pay", { cents: 3 }, other.owner.session("decided"));
  const [, decided] = await staff.listed("/inbox", 2);
  await chat.owner.decide(decided, false);

  const done = await chat.begin([{ name: "look", args: { order: "A1" } }], { detach: true });
  await chat.owner.reaches(done.taskId, "completed");
  const events = await (await chat.events(done.taskId)).all();
  chat.rule = () => "caller";
  const a2a = new A2a("JSONRPC", chat.owner);
  const calls = '<calls>[{"name":"pay","args":{"cents":2}}]</calls>';
  const { id: taskId } = await a2a.begin(calls, { contextId: chat.script.id });
  const [prompt] = promptsIn(await a2a.reaches(taskId, "INPUT_REQUIRED"));
  await Promise.all([waiting.drop(), done.drop()]);

  const ids = {
    session: chat.script.id,
    tasks: [taskId, done.taskId],
    prompt: prompt.approvalId,
    item: approval.id,
    handoff,
    decided: decided.id,
    hash: approval.preparedHash,
    events: [done.taskId, ...events.map(({ id }) => id as string)],
    message: (await chat.messages())[1].id,
    file: (await upload(chat, "A note")).id as string,
    page: `00${Date.now()}.${approval.id}`,
  };
  return { chat, ids, prompt, known: [...Object.values(ids).flat(), approval.actionId] };
}

type Stage = Awaited<ReturnType<typeof stage>>;

/** Sends many requests, and asserts that none is our failure, and that some were served. */
async function bombard(
  name: string,
  { chat, known }: Stage,
  make: (draw: Draw) => [path: string, init: Json],
  check?: (response: Response, text: string) => void,
): Promise<void> {
  let served = 0;
  await forEachDraw(name, known, async (draw) => {
    const [path, init] = make(draw);
    const sent = `${init.method} ${path} ${JSON.stringify(init.headers)} ${init.body}`;
    const response = await chat.owner.fetch(path, init);
    const text = await response.text();
    const failure = `${sent}\ngot ${response.status} ${text}`;
    assert(response.status < 500 && !/"code":-32603/.test(text), failure);
    if (response.headers.get("content-type")?.endsWith("json")) JSON.parse(text);
    check?.(response, text);
    if (response.ok && !/^{"jsonrpc":"2.0","id":[^,]*,"error"/.test(text)) served++;
  });
  assert(served > 0, "every request was refused, so little was tried");
  assert.doesNotMatch(app.server.logs, /(request|stream|storage|directory)\.failed|panicked/);
  await chat.post("/cancel-queue");
  await chat.post("/abort");
  await chat.idle();
  const next = await chat.submit("And now?", { detach: true });
  await chat.owner.reaches(next.taskId, "completed");
  assert.deepEqual(chat.script.refusals, []);
}

describe("a route, with input from the OpenAPI document", { concurrency: 4 }, () => {
  function parameter({ name }: Json, path: string, { ids }: Stage, draw: Draw): string {
    const isTask = path.includes("/tasks");
    const item = path.endsWith("}")
      ? ids.item
      : path.endsWith("outcome")
        ? ids.decided
        : ids.handoff;
    const other = path.includes("/files") ? ids.file : ids.prompt;
    const cursors = isTask ? ["0", "3"] : ids.events;
    const choices: Record<string, string[]> = {
      name: [ids.session, ids.session, "unused"],
      id: isTask ? ids.tasks : [path.startsWith("/inbox") ? item : other],
      actor: [ids.session],
      follow: ["true", "false"],
      deltas: ["true", "false"],
      outcome: ["confirmed"],
      format: ["json", "csv"],
      limit: ["1", "200"],
      cursor: [ids.page],
      from: ["2020-02-29"],
      to: ["2120-02-29"],
      before: [ids.message],
      after: cursors,
      "Last-Event-ID": cursors,
    };
    return draw.pick(choices[name] ?? ["pay", `${draw.below(1000)}`]);
  }

  function body({ content }: Json, { ids }: Stage, draw: Draw): Buffer {
    if (!content["application/json"]) return draw.body(draw.json({ any: "bytes" }));
    const { components } = document;
    const schema = { ...content["application/json"].schema, components };
    const value: Json = generateSync(schema, { seed: draw.below(2 ** 30) });
    if (value.preparedHash !== undefined) value.preparedHash = ids.hash;
    if (value.files?.length) value.files[0] = ids.file;
    if (value.name !== undefined) value.name = draw.pick(["echo", "clear", "compact", value.name]);
    return draw.body(draw.json(value));
  }

  for (const [template, methods] of Object.entries<Json>(document.paths)) {
    for (const [method, operation] of Object.entries<Json>(methods)) {
      const { operationId, parameters = [], requestBody, responses } = operation;
      const make = (staged: Stage, draw: Draw): [string, Json] => {
        let [path, query] = [template, ""];
        const headers: Record<string, string> = {};
        for (const it of parameters) {
          const value = parameter(it, template, staged, draw);
          if (it.in === "path") path = path.replace(`{${it.name}}`, draw.component(value));
          else if (draw.below(2)) continue;
          else if (it.in === "header") headers[it.name] = draw.header(value);
          else query += `${it.name}=${draw.component(value)}&`;
        }
        const init = { method: method.toUpperCase(), headers };
        return [
          `${path}?${query}`,
          { ...init, body: requestBody && body(requestBody, staged, draw) },
        ];
      };
      const fits = ({ status, headers }: Response, text: string) => {
        if (headers.get("content-type") !== "application/json") return;
        const described = [responses[status], document.components.responses.Refusal];
        const schemas = described.flatMap((it) => it?.content["application/json"].schema ?? []);
        // An empty id makes the path another route's.
        if (status >= 400) contract.assertFits({ anyOf: schemas }, JSON.parse(text));
      };
      test(operationId, async () => {
        const staged = await stage();
        await bombard(operationId, staged, (draw) => make(staged, draw), fits);
      });
    }
  }
});

describe("an MCP method, with generated input", { concurrency: 4 }, () => {
  type Params = (taskId: string, key: string, draw: Draw) => object;
  const call = (name: string, args: object) => ({
    name,
    arguments: args,
    _meta: { progressToken: 1 },
  });
  const METHODS: [string, string, Params][] = [
    ["initialize", "", () => ({ protocolVersion: "2025-11-25", capabilities: {} })],
    ["server/discover", "", () => ({})],
    ["tools/list", "", () => ({})],
    [
      "tools/call",
      " of a read",
      (_, key) => ({ ...call("look", { order: "A1" }), inputResponses: { [key]: APPROVE } }),
    ],
    ["tools/call", " of a write", (_, __, draw) => call("note", { text: "a", n: [draw.below(9)] })],
    ["tools/call", " on a subject", () => call("refund", { order: "A1", cents: 5 })],
    ["tools/call", " of ask", () => call("ask", { message: "Hello" })],
    ["tools/call", " of task_status", (taskId) => call("task_status", { taskId })],
    ["tasks/get", "", (taskId) => ({ taskId })],
    ["tasks/update", "", (taskId, key) => ({ taskId, inputResponses: { [key]: APPROVE } })],
    ["tasks/cancel", "", (taskId) => ({ taskId })],
    ["subscriptions/listen", "", (taskId) => ({ notifications: { taskIds: [taskId] } })],
  ];

  for (const [method, of, params] of METHODS) {
    test(method + of, async () => {
      const staged = await stage();
      const user = userOf(staged.chat);
      const { taskId } = await user.call("pay", { cents: 3 });
      const [key] = Object.keys((await user.reaches(taskId, "input_required")).inputRequests);
      await bombard(method + of, staged, (draw) => {
        user.version = draw.pick([MODERN, MODERN, "2025-11-25"]);
        const { body, headers } = user.request(method, params(taskId, key, draw));
        const given = Object.entries(headers).flatMap(([name, it]) => (it ? [[name, it]] : []));
        // Most of the damage goes where the envelope's own checks do not stop it.
        const json = draw.below(3)
          ? spoilOnly(body, ["arguments", "inputResponses"], draw)
          : draw.json(body);
        const spoiled = given.map(([name, it]) => [name, draw.below(4) ? it : draw.header(it)]);
        return [
          "/mcp",
          { method: "POST", headers: Object.fromEntries(spoiled), body: draw.body(json) },
        ];
      });
    });
  }
});

/** `value` as JSON, in which only the fields with these names are spoiled. */
function spoilOnly(value: Json, names: string[], draw: Draw): string {
  const spoiled: string[] = [];
  const marked = JSON.stringify(value, (name, it) =>
    names.includes(name) ? `<${spoiled.push(draw.json(it)) - 1}>` : it,
  );
  return marked.replace(/"<(\d+)>"/g, (_, index) => spoiled[index]);
}

describe("an A2A method, with generated input", { concurrency: 4 }, () => {
  const webhook = {
    id: "hook",
    url: receiver.webhook().url,
    token: "t",
    authentication: { scheme: "Bearer", credentials: "c" },
  };
  const sending = ({ ids, prompt }: Stage, draw: Draw) => ({
    message: draw.below(2)
      ? message([{ text: "Hi" }, { data: { a: [1, "b"] }, metadata: {} }], { contextId: "other" })
      : message([decision(prompt)], { taskId: ids.tasks[0] }),
    configuration: {
      historyLength: 2,
      returnImmediately: true,
      taskPushNotificationConfig: webhook,
    },
  });
  const task = ({ ids }: Stage) => ({ id: ids.tasks[0], historyLength: 1 });
  const config = ({ ids }: Stage) => ({ taskId: ids.tasks[0], ...webhook });
  const CONFIGS = "/tasks/{taskId}/pushNotificationConfigs";
  const METHODS: [string, string, (staged: Stage, draw: Draw) => Json][] = [
    ["SendMessage", "POST /message:send", sending],
    ["SendStreamingMessage", "POST /message:stream", sending],
    ["GetTask", "GET /tasks/{id}", task],
    ["CancelTask", "POST /tasks/{id}:cancel", task],
    ["SubscribeToTask", "POST /tasks/{id}:subscribe", task],
    [
      "ListTasks",
      "GET /tasks",
      ({ ids }) => ({
        contextId: ids.session,
        status: "TASK_STATE_INPUT_REQUIRED",
        pageSize: 5,
        pageToken: ids.page,
        statusTimestampAfter: "2020-02-29T23:59:59.123456Z",
        includeArtifacts: true,
      }),
    ],
    ["CreateTaskPushNotificationConfig", `POST ${CONFIGS}`, config],
    ["GetTaskPushNotificationConfig", `GET ${CONFIGS}/{id}`, config],
    ["ListTaskPushNotificationConfigs", `GET ${CONFIGS}`, config],
    ["DeleteTaskPushNotificationConfig", `DELETE ${CONFIGS}/{id}`, config],
    ["GetExtendedAgentCard", "GET /extendedAgentCard", () => ({})],
  ];

  for (const [name, route, paramsOf] of METHODS) {
    test(name, async () => {
      const staged = await stage();
      await new A2a("JSONRPC", staged.chat.owner).call(METHODS[6][0], config(staged));
      await bombard(name, staged, (draw) => {
        const params = paramsOf(staged, draw);
        const headers = { "a2a-version": draw.below(4) ? "1.0" : draw.header("1.0") };
        if (draw.below(2)) {
          const call = { jsonrpc: "2.0", id: 7, method: name, params };
          const json = draw.below(3) ? spoilOnly(call, ["params"], draw) : draw.json(call);
          return ["/a2a", { method: "POST", headers, body: draw.body(json) }];
        }
        const [method, template] = route.split(" ");
        const path = `/a2a${template.replace(/{(\w+)}/g, (_, it) => draw.component(params[it]))}`;
        if (method === "POST")
          return [path, { method, headers, body: draw.body(draw.json(params)) }];
        const query = Object.entries(params).map(
          ([key, it]) => `${key}=${draw.component(`${it}`)}`,
        );
        return [`${path}?${query.join("&")}`, { method, headers }];
      });
    });
  }
});

test("POST /chat, with generated input", async () => {
  const staged = await stage();
  const stored = await history(staged.chat);
  const [part] = partsOf(stored, "tool-pay");
  Object.assign(part, { state: "approval-responded" }).approval.approved = true;
  await bombard("chat", staged, (draw) => {
    const said = userMessage(`m${draw.below(5)}`, draw.pick(["One", "Two"]));
    const fields = draw.pick([
      { message: said },
      { message: said, messageId: said.id },
      { messages: [said], trigger: "regenerate-message" },
      { messages: stored.slice(-1), answers: { [staged.ids.prompt]: { type: "cancelled" } } },
      { messages: stored.slice(-1) },
    ]);
    const body = draw.body(draw.json({ id: staged.ids.session, ...fields }));
    return ["/chat", { method: "POST", body }];
  });
  await history(staged.chat);
});
