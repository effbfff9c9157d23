// Posts spans to a collector, as OTLP over HTTP in JSON.

import { assert, refuseUnknown } from "../shared/assert.ts";
import type { AnyEnv, Dynamic, EnvContext } from "../shared/context.ts";
import type { Attributes, Span } from "./spans.ts";

export interface TracingOptions<Env = AnyEnv> {
  /** The collector. `/v1/traces` is added unless the path ends in `traces`. Empty sends nothing. */
  url: Dynamic<string | undefined, EnvContext<Env>>;
  headers?: Dynamic<Record<string, string>, EnvContext<Env>>;
  /** Also sends messages, arguments and results. */
  content?: boolean;
}

const PATIENCE_MS = 5000;
const [INTERNAL, CLIENT, ERROR] = [1, 3, 2];

export function inspectTracing(options: TracingOptions): void {
  refuseUnknown(options, ["url", "headers", "content"]);
  assert("url" in options, "tracing needs the url of a collector");
  if (typeof options.url !== "function" && options.url) endpoint(options.url);
  assert(
    [undefined, true, false].includes(options.content),
    "tracing.content must be true or false",
  );
}

function endpoint(given: string): URL {
  assert(
    /^\s*https?:\/\//i.test(given) && URL.canParse(given),
    "tracing.url must be a URL, such as http://localhost:4318",
  );
  const url = new URL(given);
  url.pathname = url.pathname.replace(/\/+$/, "");
  if (!url.pathname.endsWith("/traces"))
    url.pathname = url.pathname.replace(/(\/v1|\/)?$/, "/v1/traces");
  return url;
}

/** Follows no redirect, which would hand the headers to whoever it names. */
export async function post(
  url: string,
  given: Record<string, string> | undefined,
  service: string,
  spans: Span[],
): Promise<void> {
  const resource = { attributes: encoded({ "service.name": service }) };
  const scopeSpans = [{ scope: { name: "stayline" }, spans: spans.map(wire) }];
  const [headers, abort] = [new Headers(given), new AbortController()];
  headers.set("content-type", "application/json");
  // `AbortSignal.timeout` would keep the object awake until it fired.
  const timer = setTimeout(() => abort.abort(), PATIENCE_MS);
  try {
    const body = JSON.stringify({ resourceSpans: [{ resource, scopeSpans }] });
    const response = await fetch(endpoint(url), {
      method: "POST",
      headers,
      body,
      redirect: "manual",
      signal: abort.signal,
    });
    // So that the connection is used again.
    await response.text();
    if (!response.ok) throw new Error(`The collector answered ${response.status}`);
  } finally {
    clearTimeout(timer);
  }
}

function wire({ isClient, from, to, attributes, ...ids }: Span): object {
  return {
    ...ids,
    kind: isClient ? CLIENT : INTERNAL,
    startTimeUnixNano: `${from}000000`,
    endTimeUnixNano: `${to}000000`,
    attributes: encoded(attributes),
    status: attributes["error.type"] ? { code: ERROR } : undefined,
  };
}

function encoded(attributes: Attributes): object[] {
  const given = Object.entries(attributes).filter(([, value]) => value !== undefined);
  return given.map(([key, value]) => ({ key, value: typed(value) }));
}

function typed(value: Attributes[string]): object {
  if (Array.isArray(value)) return { arrayValue: { values: value.map(typed) } };
  if (typeof value === "number") return { intValue: value };
  return typeof value === "boolean" ? { boolValue: value } : { stringValue: value };
}
