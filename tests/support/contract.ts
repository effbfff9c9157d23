// Checks real requests and responses against an OpenAPI document.

import assert from "node:assert/strict";
import { Validator } from "@cfworker/json-schema";
import { EventStream, type Json } from "./events.ts";

export class Contract {
  /** The responses, as `operationId status`, and the events that have been found to fit. */
  readonly seen = new Set<string>();
  readonly #document: Json;
  readonly #checks: Promise<unknown>[] = [];

  constructor(document: Json) {
    // Closed, so that a field which the document lacks does not pass.
    this.#document = JSON.parse(JSON.stringify(document), (_, value) =>
      value?.type === "object" ? { additionalProperties: false, ...value } : value,
    );
  }

  /** Every response that an operation names, in the form of `seen`. */
  get responses(): string[] {
    return Object.values<Json>(this.#document.paths)
      .flatMap((methods) => Object.values<Json>(methods))
      .flatMap(({ operationId, responses }) =>
        Object.keys(responses).map((status) => `${operationId} ${status}`),
      )
      .filter((name) => !name.endsWith(" default"));
  }

  /** The global `fetch`, with each exchange checked on the side. */
  readonly fetch = async (url: string, init: RequestInit = {}): Promise<Response> => {
    const response = await fetch(url, init);
    const check = this.#check(new URL(url), init, response.clone());
    this.#checks.push(check.catch((error) => error));
    return response;
  };

  /** Waits for the streams to end, and asserts that every exchange fitted. */
  async held(): Promise<void> {
    assert.deepEqual((await Promise.all(this.#checks)).filter(Boolean), []);
  }

  assertFits(schema: object, value: unknown): void {
    const { components } = this.#document;
    const validator = new Validator(structuredClone({ ...schema, components }), "2020-12");
    const { valid, errors } = validator.validate(value);
    assert(valid, `${JSON.stringify(value)} does not fit: ${JSON.stringify(errors.slice(-3))}`);
  }

  async #check(url: URL, { method = "GET", body }: RequestInit, response: Response): Promise<void> {
    const [, methods] =
      Object.entries<Json>(this.#document.paths).find(([path]) =>
        new RegExp(`^${path.replace(/\{\w+\}/g, "[^/]+")}$`).test(url.pathname),
      ) ?? assert.fail(`${url.pathname} is not described`);
    const { operationId, parameters = [], requestBody, responses } = methods[method.toLowerCase()];
    for (const name of url.searchParams.keys()) {
      assert(
        parameters.some((it: Json) => it.in === "query" && it.name === name),
        name,
      );
    }
    if (typeof body === "string" && response.ok) {
      this.assertFits(requestBody.content["application/json"].schema, JSON.parse(`${body}`));
    }

    const refusal = response.ok ? undefined : this.#document.components.responses.Refusal;
    const { content, headers = {} } = responses[response.status] ?? refusal;
    for (const name of Object.keys(headers)) assert(response.headers.has(name), name);
    const type = response.headers.get("content-type");
    if (type === "text/event-stream") {
      for (const event of await new EventStream(response).all()) {
        this.assertFits(content[type].schema, JSON.parse(JSON.stringify(event)));
        this.seen.add(event.event);
      }
    } else if (type?.startsWith("text/csv")) {
      assert("text/csv" in content);
    } else if (response.headers.has("content-disposition")) {
      assert.deepEqual(Object.keys(content), ["*/*"]);
    } else if (type) {
      this.assertFits(content[type].schema, await response.json());
    }
    this.seen.add(`${operationId} ${response.status}`);
  }
}
