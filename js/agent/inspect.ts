import { resolveAdmission } from "../embed/admission.ts";
import { budgetsOf } from "../models/budgets.ts";
import { providerOf } from "../models/model.ts";
import { assert, refuseUnknown } from "../shared/assert.ts";
import { inspectTracing } from "../tracing/export.ts";
import type { Admission, AgentOptions } from "./options.ts";

const OPTIONS: (keyof AgentOptions)[] = [
  "name",
  "system",
  "model",
  "tools",
  "askUser",
  "commands",
  "authenticate",
  "admission",
  "context",
  "allowedOrigins",
  "basePath",
  "publicUrl",
  "bindings",
  "limits",
  "onStreamFailure",
  "authorize",
  "limit",
  "onEvent",
  "mcp",
  "a2a",
  "files",
  "events",
  "budgets",
  "usage",
  "supportRoles",
  "beforeModel",
  "redact",
  "output",
  "tracing",
];

const isFunction = (value: unknown) => typeof value === "function";
const isString = (value: unknown) => typeof value === "string";
const isRecord = (value: unknown) =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** A bundler strips types without checking them, so the wrong kind of value does get here. */
const KINDS: [(keyof AgentOptions)[], (value: unknown) => boolean, string][] = [
  [
    [
      "authenticate",
      "context",
      "onStreamFailure",
      "authorize",
      "limit",
      "onEvent",
      "beforeModel",
      "redact",
    ],
    isFunction,
    "a function",
  ],
  [["system"], (it) => isString(it) || isFunction(it), "a string, or a function that gives one"],
  [["admission"], (it) => isRecord(it) || isFunction(it), "{ token }, or a function that gives it"],
  [["tools", "commands", "bindings", "limits"], isRecord, "an object that holds each by name"],
  [["mcp", "a2a", "files", "tracing"], isRecord, "an object"],
  [["basePath", "publicUrl"], isString, "a string"],
  [
    ["allowedOrigins", "events", "supportRoles"],
    (it) => Array.isArray(it) && it.every(isString),
    "a list of strings",
  ],
  [
    ["budgets"],
    (it) => Array.isArray(it) || isFunction(it),
    "a list, or a function that gives one",
  ],
  [["askUser", "usage"], (it) => typeof it === "boolean", "true or false"],
];

/** Throws at an option that cannot work, and names the remedy. */
export function inspect(options: AgentOptions): void {
  refuseUnknown(options, OPTIONS);
  assert(typeof options.name === "string" && options.name, "An agent needs a name");
  if (typeof options.model !== "function") providerOf(options.model);
  for (const [names, fits, kind] of KINDS) {
    for (const name of names) {
      assert(options[name] === undefined || fits(options[name]), `${name} must be ${kind}`);
    }
  }
  if (Array.isArray(options.budgets)) {
    const needsPrice = budgetsOf(options.budgets).some((it) => it.maxDollars !== undefined);
    assert(
      !needsPrice || typeof options.model === "function" || providerOf(options.model).options.price,
      "A budget has maxDollars, so the model needs a price",
    );
  }
  if (options.tracing) inspectTracing(options.tracing);
  if (options.files) {
    refuseUnknown(options.files, ["bucket"]);
    assert(
      isFunction(options.files.bucket) || isRecord(options.files.bucket),
      "files needs a bucket, such as ({ env }) => env.FILES",
    );
  }
  refuseUnknown(options.bindings ?? {}, ["session", "directory"]);
  assert(
    options.authenticate || options.admission,
    "An agent must know who may call it: pass authenticate, or for a single user " +
      "admission: ({ env }) => ({ token: env.TOKEN })",
  );
  assert(!(options.authenticate && options.admission), "Pass authenticate or admission, not both");
  if (typeof options.admission === "object") inspectAdmission(options.admission);
  assert(
    !(options.askUser && options.tools?.ask_user),
    "askUser adds a tool named ask_user; rename yours",
  );
  for (const [name, { description, run }] of Object.entries(options.commands ?? {})) {
    assert(/^[^\s/]+$/.test(name), `The command "${name}" must have no space or slash in its name`);
    assert(
      typeof description === "string" && typeof run === "function",
      `The command ${name} needs a description and a run function`,
    );
  }
}

/** An empty token is left to each request to refuse: the secret may be set after the deploy. */
function inspectAdmission(admission: Admission): void {
  if (!("open" in admission && admission.open)) return;
  resolveAdmission(admission);
}
