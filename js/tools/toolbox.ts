import type * as hooks from "../ffi/contract.ts";
import type { ToolRuntime } from "../ffi/dispatcher.ts";
import { then } from "../ffi/dispatcher.ts";
import { assert, refuseUnknown, refuseUnknownIn } from "../shared/assert.ts";
import type { Awaitable, Json, RequestContext } from "../shared/context.ts";
import { lossIn, stringify } from "../shared/json.ts";
import {
  AI_SDK_FIELDS,
  approverFor,
  failureIn,
  finalOf,
  isFailure,
  isPlain,
  NOT_PLAIN,
  refuseUnhonoured,
  resultOf,
} from "./ai-tool.ts";
import { type Ask, type InputRequest, NeedsInput } from "./ask.ts";
import { ON_CLIENT, RESULT, viaClient } from "./client-tool.ts";
import { blocksOf, isFile } from "./files.ts";
import { type Redact, redactResult } from "./redact.ts";
import {
  Content,
  HandOff,
  NeedsTask,
  Pending,
  ProtocolError,
  render,
  ToolError,
} from "./results.ts";
import { approvalOf, previewOf, quotasOf } from "./rules.ts";
import { compile, type InputSchema, listed, type Validate, validator } from "./schema.ts";
import type { ActionContext, AnyTool, ClientTool, Tool, ToolContext } from "./tool.ts";

const FIELDS = [
  "description",
  "inputSchema",
  "effect",
  "approval",
  "version",
  "timeoutMs",
  "execute",
  "subject",
  "reconcile",
  "task",
  "preview",
  "editable",
  "quotas",
  "available",
  ...AI_SDK_FIELDS,
];
const UNFINISHED = [NeedsInput, Pending, NeedsTask, HandOff];
const DAY_MS = 86_400_000;

type Rules = Pick<hooks.Prepared, "approval" | "quotas" | "preview">;

/** The names that a tool may have, and the same in words. */
export type Naming = [RegExp, string];

const MODEL_NAME: Naming = [/^[\w-]{1,64}$/, "1 to 64 letters, digits, _ or -"];

/** A tool that has been found sound. */
export class CompiledTool {
  readonly spec: hooks.ToolSpec;
  /** What an MCP client is told of it. */
  readonly offer: Omit<hooks.Exposed, "headers"> & { fullSchema: object };
  readonly runsOnClient: boolean;
  readonly #tool: Tool<unknown>;
  readonly #schema: InputSchema;
  readonly #validateContext: Validate | undefined;

  constructor(name: string, given: AnyTool, [pattern, rule]: Naming = MODEL_NAME) {
    let definition = given as Tool<unknown>;
    try {
      this.runsOnClient = Object(given).runsOn !== undefined;
      if (this.runsOnClient) definition = viaClient(given as ClientTool<unknown>);
      assert(pattern.test(name), `its name must be ${rule}`);
      inspect(definition);
      this.#schema = compile(definition.inputSchema, definition.strict);
      inspectEditable(definition.editable ?? [], this.#schema.json);
      this.#validateContext = definition.contextSchema && validator(definition.contextSchema);
    } catch (cause) {
      throw new TypeError(`The tool ${name}: ${(cause as Error).message}`, { cause });
    }
    this.#tool = definition;
    const { description = "", effect, task, strict, inputExamples, providerOptions } = definition;
    // Some providers refuse `$schema`, and none needs it.
    const { $schema: _, ...parameters } = this.#schema.json;
    const examples = inputExamples?.map(({ input }) => input);
    this.spec = { name, description, parameters, strict, examples, providerOptions };
    const support = task === "required" ? task : task ? "optional" : undefined;
    this.offer = {
      name,
      description,
      inputSchema: this.#schema.json,
      fullSchema: this.#schema.full,
      effect,
      task: support,
    };
  }

  get mayBeHidden(): boolean {
    return this.runsOnClient || this.#tool.available !== undefined;
  }

  /** `runsTools` says whether the task's client can. */
  isAvailable(context: RequestContext, runsTools = false): Awaitable<boolean> {
    if (this.runsOnClient && !runsTools) return false;
    return !this.#tool.available || then(this.#tool.available(context), (it) => it === true);
  }

  check(call: hooks.CheckCall, context: ActionContext): Awaitable<hooks.Checked> {
    return then(this.isAvailable(context, call.context.runsTools), (isAvailable) => {
      if (isAvailable) return this.#check(call, context);
      if (!call.validated) return { invalid: `There is no tool named ${call.tool}.` };
      const approval = { deny: "This tool is no longer available." };
      return this.#terms(JSON.stringify(call.input), context, { approval });
    });
  }

  #check(
    { input: given, validated, withRule, maxDepth }: hooks.CheckCall,
    context: ActionContext,
  ): Awaitable<hooks.Checked> {
    return then(
      validated ? { value: given } : this.#schema.validate(given, maxDepth),
      (result): Awaitable<hooks.Checked> => {
        if ("problems" in result) {
          return { invalid: `Invalid arguments:\n${listed(result.problems)}` };
        }
        const value = this.#schema.store(result.value);
        const loss = lossIn(value);
        if (loss) {
          return {
            invalid: `This tool cannot run: arguments must be JSON, and these have ${loss}.`,
          };
        }
        if (typeof this.#tool.needsApproval === "function" && !isPlain(result.value)) {
          return { invalid: NOT_PLAIN };
        }
        // The rule gets a copy, so it sees what will be stored and cannot change it.
        const input = JSON.stringify(value);
        return then(this.#admit(context), () => {
          if (!withRule) return this.#terms(input, context, { approval: "nobody" });
          const hook = validated ? undefined : this.#tool.onInputAvailable;
          const told = hook?.({ ...context, input: this.#read(input) });
          const rules = then(told, () => this.#rules(input, context));
          return then(rules, (rules) => this.#terms(input, context, rules));
        });
      },
    );
  }

  #read(stored: string): unknown {
    return this.#schema.load(JSON.parse(stored));
  }

  /** Replaces the task's `context` with what the tool's `contextSchema` makes of it. */
  #admit(call: ActionContext): Awaitable<void> {
    return then(this.#validateContext?.(call.context ?? {}), (result) => {
      if (!result) return;
      if ("problems" in result) throw new ToolError("The context does not fit the contextSchema.");
      call.context = call.experimental_context = result.value as Json;
    });
  }

  #approval(input: string, context: ActionContext): Awaitable<hooks.Approval> {
    const { approval, needsApproval = false } = this.#tool;
    const rule = approval ?? needsApproval;
    const given = typeof rule === "function" ? rule(this.#read(input), context) : rule;
    return then<unknown, hooks.Approval>(
      approval === undefined ? then(given, approverFor) : given,
      approvalOf,
    );
  }

  /** A call that is denied has no quotas, and one about which no one is asked has no preview. */
  #rules(input: string, context: ActionContext): Awaitable<Rules> {
    const { preview, quotas: count } = this.#tool;
    return then(this.#approval(input, context), (approval): Awaitable<Rules> => {
      if (typeof approval === "object" && "deny" in approval) return { approval };
      return then(count && then(count(this.#read(input), context), quotasOf), (quotas) => {
        const mayAsk = approval !== "nobody" || quotas?.some(({ over }) => over);
        const read =
          preview && mayAsk ? then(preview(this.#read(input), context), previewOf) : undefined;
        return then(read, (preview) => ({ approval, quotas, preview }));
      });
    });
  }

  #terms(input: string, context: ActionContext, rules: Rules): Awaitable<hooks.Checked> {
    const { effect, version, timeoutMs, editable } = this.#tool;
    const named =
      this.#tool.subject && then(this.#tool.subject(this.#read(input), context), nameOf);
    return then(named, (subject) => ({
      ready: { ...rules, input: JSON.parse(input), effect, subject, version, timeoutMs, editable },
    }));
  }

  /** A tool that answers at once costs no promise, and so no timer. */
  run(
    call: hooks.RunCall,
    context: ToolContext,
    runtime: ToolRuntime,
    redact?: Redact,
  ): Awaitable<hooks.Returned> {
    const input = this.#schema.load(call.input);
    const refused = (error: unknown): Promise<hooks.Returned> => {
      if (error instanceof ToolError) return refusal(error, call.maxLength, redact);
      throw error;
    };
    try {
      const output = then(this.#admit(context), () => finalOf(this.#tool.execute(input, context)));
      const result = then(output, (output) => this.#convert(input, output, context));
      const kept = redact ? then(result, (result) => redactResult(result, redact)) : result;
      const ran = then(kept, (kept) => returned(kept, call, runtime));
      return ran instanceof Promise ? ran.catch(refused) : ran;
    } catch (error) {
      return refused(error);
    }
  }

  /** The tool has returned, so a `toModelOutput` that throws must not make it look failed. */
  #convert(input: unknown, output: unknown, { toolCallId }: ToolContext): unknown {
    const { toModelOutput } = this.#tool;
    if (output === ON_CLIENT || UNFINISHED.some((kind) => output instanceof kind)) return output;
    const hasFailed = Object(output).isError === true;
    if (!toModelOutput) return hasFailed ? this.#fail(failureIn(output)) : output;
    const convert = async () => {
      const shown = await toModelOutput({ toolCallId, input, output });
      return { result: resultOf(shown), isError: isFailure(shown) };
    };
    return convert().then(
      ({ result, isError }) => (hasFailed || isError ? this.#fail(result) : result),
      () =>
        hasFailed
          ? this.#fail("The tool failed, and its toModelOutput threw.")
          : "The tool succeeded, but its toModelOutput threw.",
    );
  }

  /** An error that is returned does not say how far a write got, so its outcome is unknown. */
  #fail(result: unknown): never {
    const words =
      render(result instanceof Content ? result.blocks[0] : result) || "The tool failed.";
    if (this.#tool.effect === "read") throw new ToolError(words);
    throw new Error(`The tool returned an error: ${words}`);
  }

  async reconcile(
    stored: unknown,
    context: ToolContext,
    maxLength: number,
    redact?: Redact,
  ): Promise<hooks.Reconciled> {
    await this.#admit(context);
    const found = await this.#tool.reconcile?.(this.#schema.load(stored), context);
    if (found?.outcome === "confirmed") {
      refuseUnknownIn("A confirmed outcome", found, ["outcome", "result"]);
      const result = render(found.result);
      return { confirmed: (redact ? await redact(result) : result).slice(0, maxLength) };
    }
    assert(
      found?.outcome === "absent" || found?.outcome === "unknown",
      'reconcile must give an outcome of "confirmed", "absent" or "unknown"',
    );
    refuseUnknownIn(`An ${found.outcome} outcome`, found, ["outcome"]);
    return found.outcome;
  }
}

function inspect(tool: Tool<unknown>): void {
  const { description = "", inputSchema, effect, approval, version, timeoutMs = 1, execute } = tool;
  refuseUnhonoured(tool);
  refuseUnknown(tool, FIELDS);

  assert(typeof description === "string", "its description must be a string");
  assert(inputSchema instanceof Object, "it needs an inputSchema");
  assert(
    effect !== undefined,
    'it needs an effect: "write" if it changes anything, and then it runs at most once, or else "read"',
  );
  assert(effect === "read" || effect === "write", 'its effect must be "read" or "write"');
  assert(typeof execute === "function", "it needs an execute function");
  assert([undefined, true, false].includes(tool.strict), "its strict must be true or false");
  assert(
    tool.inputExamples === undefined ||
      (Array.isArray(tool.inputExamples) && tool.inputExamples.every((it) => it?.input)),
    "its inputExamples must be a list of { input }",
  );
  assert(version === undefined || typeof version === "string", "its version must be a string");
  assert(
    Number.isInteger(timeoutMs) && timeoutMs > 0 && timeoutMs <= DAY_MS,
    `its timeoutMs must be a whole number from 1 to ${DAY_MS}`,
  );
  assert(
    [undefined, true, false, "required"].includes(tool.task),
    'its task must be true or "required"',
  );
  for (const field of [
    "subject",
    "reconcile",
    "available",
    "preview",
    "quotas",
    "onInputAvailable",
    "toModelOutput",
  ] as const) {
    assert(
      tool[field] === undefined || typeof tool[field] === "function",
      `its ${field} must be a function`,
    );
  }
  for (const field of ["subject", "reconcile"] as const) {
    assert(tool[field] === undefined || effect === "write", `only a write has a ${field}`);
  }
  assert(tool.quotas === undefined || effect === "write", "only a write has quotas");
  if (approval !== undefined && typeof approval !== "function") approvalOf(approval);
}

/** A misspelt name would leave approvers unable to edit, and no one would be told. */
function inspectEditable(editable: unknown, { properties }: { properties?: unknown }): void {
  assert(
    Array.isArray(editable) && editable.every((name) => typeof name === "string"),
    "its editable must be a list of its arguments' names",
  );
  const stranger = editable.find((name) => properties && !Object.hasOwn(properties, name));
  assert(stranger === undefined, `its editable names ${stranger}, which its inputSchema lacks`);
}

function returned(result: unknown, call: hooks.RunCall, runtime: ToolRuntime): hooks.Returned {
  if (result instanceof NeedsInput) {
    return {
      needsInput: { questions: Object.entries(result.asks).map(question), state: result.state },
    };
  }
  if (result === ON_CLIENT) return { needsInput: { questions: [{ tool: RESULT }] } };
  if (result instanceof Pending) return { pending: result.timeoutMs };
  if (result instanceof HandOff) return { handOff: result.request };
  if (result instanceof NeedsTask) return { needsTask: result.state ?? null };
  const whole = isFile(result) ? new Content([result]) : result;
  if (whole instanceof Content) return { result: blocksOf(whole, call, runtime) };
  return { result: [{ text: render(result).slice(0, call.maxLength) }] };
}

function question([key, it]: [string, Ask | InputRequest]): hooks.ToolQuestion {
  return "method" in it
    ? { request: { key, method: it.method, params: it.params ?? {} } }
    : { ask: { key, ask: it } };
}

async function refusal(
  error: ToolError,
  maxLength: number,
  redact: Redact = async (text) => text,
): Promise<hooks.Returned> {
  const message = (await redact(error.message)).slice(0, maxLength);
  if (!(error instanceof ProtocolError)) return { refused: { text: message } };
  const [data] = JSON.parse(await redact(`[${stringify(error.data) ?? ""}]`));
  return { refused: { fault: { code: error.code, message, data: data ?? undefined } } };
}

/** A subject that is missing would be shared by every call, or by none. */
function nameOf(subject: unknown): string {
  assert(
    typeof subject === "string" || Number.isFinite(subject),
    "subject must give a string or a number",
  );
  return String(subject);
}
