// The official A2A server SDK over its in-memory store, in the Worker itself: it wakes no object,
// keeps no conversation and loses everything at a restart.

import { AgentCard, TaskState } from "@a2a-js/sdk";
import {
  AgentEvent,
  DefaultRequestHandler,
  InMemoryTaskStore,
  JsonRpcTransportHandler,
  ServerCallContext,
} from "@a2a-js/sdk/server";
import { createParser } from "eventsource-parser";
import { callModel, EVENT_STREAM, SYSTEM } from "./common.js";

const card = AgentCard.fromJSON({
  name: "bench",
  description: SYSTEM,
  capabilities: { streaming: true },
});

const status = (state) => ({ state, timestamp: new Date().toISOString() });
const answer = (value) => ({
  artifactId: "answer",
  parts: [{ content: { $case: "text", value } }],
});

/** Publishes the model's deltas, at most once in `frameMs`. */
const executor = (frameMs) => ({
  async execute({ taskId, contextId, userMessage, context }, bus) {
    const working = status(TaskState.TASK_STATE_WORKING);
    bus.publish(
      AgentEvent.task({ id: taskId, contextId, status: working, history: [userMessage] }),
    );
    let [held, sentAt] = ["", 0];
    const flush = () => {
      if (!held) return;
      const [artifact, append] = [answer(held), sentAt > 0];
      bus.publish(AgentEvent.artifactUpdate({ taskId, contextId, artifact, append }));
      [held, sentAt] = ["", Date.now()];
    };
    const parser = createParser({
      onEvent({ data }) {
        if (data !== "[DONE]") held += JSON.parse(data).choices[0]?.delta.content ?? "";
        if (Date.now() - sentAt >= frameMs) flush();
      },
    });
    const { body } = await callModel(context.state.get("env"), userMessage.parts[0].content.value);
    const decoder = new TextDecoder();
    for await (const bytes of body) parser.feed(decoder.decode(bytes, { stream: true }));
    flush();
    const completed = status(TaskState.TASK_STATE_COMPLETED);
    bus.publish(AgentEvent.statusUpdate({ taskId, contextId, status: completed }));
    bus.finished();
  },
});

const encoder = new TextEncoder();

async function* frames(events) {
  for await (const event of events) yield encoder.encode(`data: ${JSON.stringify(event)}\n\n`);
}

export function server(frameMs) {
  const transport = new JsonRpcTransportHandler(
    new DefaultRequestHandler(card, new InMemoryTaskStore(), executor(frameMs)),
  );
  return {
    async fetch(request, env) {
      if (request.headers.get("authorization") !== `Bearer ${env.TOKEN}`) {
        return Response.json({ error: "unauthorized" }, { status: 401 });
      }
      const requestedVersion = request.headers.get("a2a-version");
      const context = new ServerCallContext({ requestedVersion, state: new Map([["env", env]]) });
      const result = await transport.handle(await request.text(), context);
      if (!result[Symbol.asyncIterator]) return Response.json(result);
      return new Response(ReadableStream.from(frames(result)), EVENT_STREAM);
    },
  };
}

export default server(0);
