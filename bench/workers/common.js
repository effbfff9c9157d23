// What the peers share, so that they differ only in their object.

export const SYSTEM = "You are a helpful assistant.";

export function refuseStranger(request, env) {
  if (request.headers.get("authorization") === `Bearer ${env.TOKEN}`) return undefined;
  return Response.json({ error: "unauthorized" }, { status: 401 });
}

/** The front Worker: checks the token and passes the request to its session's object. */
export const front = {
  fetch(request, env) {
    const refusal = refuseStranger(request, env);
    if (refusal) return refusal;
    const name = new URL(request.url).pathname.split("/")[2];
    return env.SESSION.getByName(name).fetch(request);
  },
};

export const EVENT_STREAM = { headers: { "content-type": "text/event-stream" } };

export function callModel(env, prompt) {
  return fetch(`${env.MODEL_URL}/chat/completions`, {
    method: "POST",
    headers: { authorization: `Bearer ${env.MODEL_KEY}`, "content-type": "application/json" },
    body: JSON.stringify({
      model: env.MODEL,
      stream: true,
      stream_options: { include_usage: true },
      messages: [
        { role: "system", content: SYSTEM },
        { role: "user", content: prompt },
      ],
    }),
  });
}
