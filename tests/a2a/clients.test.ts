// The official clients. Python's is on PATH after `source scripts/setup && need_python`.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { join } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";
import * as sdk from "@a2a-js/sdk";
import {
  type Client,
  ClientFactory,
  JsonRpcTransportFactory,
  RestTransportFactory,
} from "@a2a-js/sdk/client";
import {
  ABOUT,
  answerIn,
  type Binding,
  caller,
  decision,
  message,
  overBoth,
  promptsIn,
  startReceiver,
  stateOf,
  textIn,
} from "../support/a2a.ts";
import { hang, type Json, startApp, text, toolCalls } from "../support/app.ts";

const receiver = await startReceiver();
const app = await startApp({ a2a: { ...ABOUT, extended: true, pushOrigins: [receiver.origin] } });
app.hooks.card = () => ({ description: "For members" });

/** Each client says hello, pays, and cancels a task that hangs and has a webhook. */
async function exercise(binding: Binding, run: (token: string, url: string) => Promise<unknown>) {
  const pay = toolCalls({ name: "pay", args: { cents: 5 } });
  const { chat } = caller(app, binding, "Hi.", pay, text("It is paid.", { everyMs: 30 }), hang());
  const hook = receiver.webhook();
  await run(chat.owner.access.token ?? "", hook.url);
  assert.equal((await hook.hears("CANCELED")).headers["x-a2a-notification-token"], "kept");
  assert.deepEqual([hook.posts.length, chat.runs.length], [1, 1]);
}

function connect(binding: Binding, token: string): Promise<Client> {
  const fetchImpl: typeof fetch = (url, init) => {
    const request = new Request(url, init);
    request.headers.set("authorization", `Bearer ${token}`);
    assert.equal(request.url.endsWith("/a2a"), binding === "JSONRPC");
    return fetch(request);
  };
  const Transport = binding === "JSONRPC" ? JsonRpcTransportFactory : RestTransportFactory;
  const factory = new ClientFactory({ transports: [new Transport({ fetchImpl })] });
  return factory.createFromUrl(app.server.url);
}

const sending = (content: string | Json[], fields?: object, configuration?: object) =>
  sdk.SendMessageRequest.fromJSON({ message: message(content, fields), configuration });
const listing = sdk.ListTasksRequest.fromJSON;
const plain = (task: unknown): Json => sdk.Task.toJSON(task as sdk.Task);

async function drain(events: AsyncIterable<sdk.StreamResponse>): Promise<Json[]> {
  const all = [];
  for await (const event of events) all.push(sdk.StreamResponse.toJSON(event));
  return all;
}

async function converse(client: Client): Promise<void> {
  const task = plain(await client.sendMessage(sending("hello")));
  assert.deepEqual([stateOf(task), answerIn(task)], ["COMPLETED", "Hi."]);
  assert.deepEqual(plain(await client.getTask(sdk.GetTaskRequest.fromJSON(task))), task);

  const { contextId } = task;
  const asked = (await drain(client.sendMessageStream(sending("pay", { contextId })))).at(-1);
  const { taskId } = asked.statusUpdate;
  assert.equal(stateOf(asked.statusUpdate), "INPUT_REQUIRED");
  const approval = sending([decision(promptsIn(asked.statusUpdate)[0])], { taskId });
  const events = await drain(client.sendMessageStream(approval));
  const chunks = events.flatMap(({ artifactUpdate }) => artifactUpdate?.artifact ?? []);
  assert.equal(answerIn(events[0].task) + chunks.map(textIn).join(""), "It is paid.");
  assert.equal(stateOf(events.at(-1).statusUpdate), "COMPLETED");

  const first = await client.listTasks(listing({ pageSize: 1 }));
  const rest = await client.listTasks(listing({ pageToken: first.nextPageToken }));
  assert.deepEqual(
    [...first.tasks, ...rest.tasks].map(({ id }) => id),
    [taskId, task.id],
  );
  assert.deepEqual([first.totalSize, rest.nextPageToken], [2, ""]);
  const statusTimestampAfter = first.tasks[0].status?.timestamp;
  const since = listing({ status: 3, statusTimestampAfter, includeArtifacts: true });
  assert.deepEqual((await client.listTasks(since)).tasks.map(plain).map(answerIn), ["It is paid."]);
}

async function pushAndCancel(client: Client, url: string): Promise<string> {
  const { id } = plain(await client.sendMessage(sending("wait", {}, { returnImmediately: true })));
  const named = (name: string) =>
    sdk.TaskPushNotificationConfig.fromJSON({ taskId: id, id: name, url, token: name });
  const kept = await client.createTaskPushNotificationConfig(named("kept"));
  assert.deepEqual(kept, { ...named("kept"), token: "" });
  const dropped = await client.createTaskPushNotificationConfig(named("dropped"));
  assert.deepEqual(await client.getTaskPushNotificationConfig(dropped), dropped);
  await client.deleteTaskPushNotificationConfig(dropped);
  const all = sdk.ListTaskPushNotificationConfigsRequest.fromJSON({ taskId: id });
  assert.deepEqual((await client.listTaskPushNotificationConfig(all)).configs, [kept]);

  const events = client.resubscribeTask(sdk.SubscribeToTaskRequest.fromJSON({ id }));
  assert.equal(stateOf(plain((await events.next()).value?.payload?.value)), "WORKING");
  const canceled = plain(await client.cancelTask(sdk.CancelTaskRequest.fromJSON({ id })));
  assert.equal(stateOf(canceled), "CANCELED");
  assert.deepEqual(
    (await drain(events)).map((it) => it.statusUpdate.status),
    [canceled.status],
  );
  return id;
}

overBoth((binding) => {
  test("the JavaScript client runs every operation, and types our errors", () =>
    exercise(binding, async (token, url) => {
      const client = await connect(binding, token);
      await converse(client);
      const ended = sdk.SubscribeToTaskRequest.fromJSON({ id: await pushAndCancel(client, url) });
      assert.equal((await client.getAgentCard()).description, "For members");

      const nobody = await connect(binding, "wrong");
      for (const [expected, call] of [
        [/TaskNotFound/, () => client.getTask(sdk.GetTaskRequest.fromJSON({ id: "none" }))],
        [/RequestMalformed/, () => client.listTasks(listing({ pageSize: 101 }))],
        [
          /ContentTypeNotSupported/,
          () => drain(client.sendMessageStream(sending([{ url: "http://127.0.0.1/a.png" }]))),
        ],
        [/UnsupportedOperation/, () => drain(client.resubscribeTask(ended))],
        [/401/, () => nobody.listTasks(listing({}))],
      ] as const) {
        await assert.rejects(call, expected);
      }
    }));

  test("the Python client runs every operation, and types our errors", () =>
    exercise(binding, (token, url) => {
      const script = join(import.meta.dirname, "../python/client.py");
      const args = [script, app.server.url, binding, token, url];
      return promisify(execFile)("python", args, { timeout: 60_000 });
    }));
});
