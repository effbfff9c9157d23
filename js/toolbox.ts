import { NeedsInput } from "./ask.ts";
import { demand, refuseUnknown } from "./options.ts";
import { compile, type InputSchema } from "./schema.ts";
import { type ActionContext, type Tool, type ToolContext, ToolError } from "./tool.ts";

const FIELDS = [
  "description",
  "inputSchema",
  "effect",
  "approval",
  "version",
  "timeoutMs",
  "execute",
];
const SHOWN_PROBLEMS = 10;
const DAY_MS = 86_400_000;

/** A tool that has been found sound. What its methods return is read by `src/host/tools.rs`. */
export class CompiledTool {
  readonly spec: { name: string; description: string; parameters: object };
  readonly #tool: Tool<unknown>;
  readonly #schema: InputSchema;

  constructor(name: string, definition: Tool) {
    this.#tool = definition as Tool<unknown>;
    try {
      inspect(name, definition);
      this.#schema = compile(definition.inputSchema);
    } catch (cause) {
      throw new TypeError(`The tool ${name}: ${(cause as Error).message}`, { cause });
    }
    this.spec = { name, description: definition.description, parameters: this.#schema.parameters };
  }

  async check(given: unknown, validated: boolean, context: ActionContext): Promise<object> {
    const result = validated ? { value: given } : await this.#schema.validate(given);
    if ("problems" in result) {
      return {
        invalid: `Invalid arguments:\n${result.problems.slice(0, SHOWN_PROBLEMS).join("\n")}`,
      };
    }
    const { approval = false, effect, version, timeoutMs } = this.#tool;
    // The rule gets a copy, so it sees what will be stored and cannot change it.
    const input = JSON.stringify(result.value);
    const rule =
      typeof approval === "function" ? await approval(JSON.parse(input), context) : approval;
    const decision = decide(rule);
    if ("denied" in decision) return decision;
    return {
      ready: { ...decision, input: JSON.parse(input), effect, version, timeout_ms: timeoutMs },
    };
  }

  async run(input: unknown, context: ToolContext, maxLength: number): Promise<object> {
    let result: unknown;
    try {
      result = await this.#tool.execute(input, context);
    } catch (error) {
      if (error instanceof ToolError) return { refused: error.message.slice(0, maxLength) };
      throw error;
    }
    if (result instanceof NeedsInput) {
      return { needsInput: { asks: Object.entries(result.asks), state: result.state } };
    }
    return { text: render(result).slice(0, maxLength) };
  }
}

function inspect(name: string, tool: Tool): void {
  const { description, inputSchema, effect, approval, version, timeoutMs = 1, execute } = tool;
  refuseUnknown(tool, FIELDS);
  demand(/^[\w-]{1,64}$/.test(name), "its name must be 1 to 64 letters, digits, _ or -");
  demand(typeof description === "string", "it needs a description");
  demand(inputSchema instanceof Object, "it needs an inputSchema");
  demand(effect === "read" || effect === "write", 'its effect must be "read" or "write"');
  demand(typeof execute === "function", "it needs an execute function");
  demand(version === undefined || typeof version === "string", "its version must be a string");
  demand(
    Number.isInteger(timeoutMs) && timeoutMs > 0 && timeoutMs <= DAY_MS,
    `its timeoutMs must be a whole number from 1 to ${DAY_MS}`,
  );
  if (approval !== undefined && typeof approval !== "function") decide(approval);
}

function decide(approval: unknown): { approver: unknown } | { denied: string } {
  if (approval === false) return { approver: "nobody" };
  if (approval === "caller") return { approver: "caller" };
  const { role, deny } = Object(approval);
  if (typeof deny === "string") return { denied: deny };
  demand(
    typeof role === "string" && role !== "" && deny === undefined,
    'an approval must be false, "caller", { role } or { deny: reason }',
  );
  return { approver: { role } };
}

/** The tool has returned, so a result that cannot be written must not make it look failed. */
function render(result: unknown): string {
  if (typeof result === "string") return result;
  try {
    return (
      JSON.stringify(result, (_, value) => (typeof value === "bigint" ? `${value}` : value)) ?? ""
    );
  } catch {
    return "The tool succeeded, but its result cannot be written as JSON.";
  }
}
