import type { Catalog } from "../ffi/contract.ts";
import { assert, refuseUnknown } from "../shared/assert.ts";
import type { AnyEnv, Dynamic, EnvContext } from "../shared/context.ts";
import type { CompiledTool } from "../tools/toolbox.ts";

export interface McpOptions<Env = AnyEnv> {
  /** The names of the agent's tools that MCP clients may call. */
  tools?: readonly string[];
  /** Adds a tool named `ask`, which runs a whole turn of the agent. */
  ask?: boolean;
  /** Signs the state of a read that asks for input. At least 32 characters. */
  secret?: Dynamic<string, EnvContext<Env>>;
  /** The version that clients are told; `1.0.0` unless you say. */
  version?: string;
  /** How to use these tools, for the client's model. */
  instructions?: string;
  /** Who issues tokens, where `authenticate` is not the `jwt` helper. */
  authorizationServers?: Dynamic<readonly string[], EnvContext<Env>>;
}

export function catalog(
  name: string,
  options: McpOptions,
  all: Map<string, CompiledTool>,
): Catalog {
  refuseUnknown(options, [
    "tools",
    "ask",
    "secret",
    "version",
    "instructions",
    "authorizationServers",
  ]);
  const { tools = [], ask = false, version = "1.0.0", instructions } = options;
  const { secret, authorizationServers: issuers } = options;
  assert(
    typeof secret !== "string" || secret.trim().length >= 32,
    "mcp.secret must have at least 32 characters",
  );
  assert(
    issuers === undefined ||
      typeof issuers === "function" ||
      (Array.isArray(issuers) && issuers[0]),
    "mcp.authorizationServers must be a list of at least one issuer",
  );
  assert(Array.isArray(tools), "mcp.tools must be a list of the names of tools");
  assert(tools.length > 0 || ask, "mcp offers nothing: name some tools, or set ask");
  const exposed = [...new Set(tools)].map((toolName) => {
    const tool = all.get(toolName);
    assert(tool, `mcp.tools names ${toolName}, which is not among the agent's tools`);
    assert(!tool.runsOnClient, `mcp.tools names ${toolName}, which runs on a page`);
    const headers = [...mirrored(tool.offer.fullSchema)];
    assert(
      new Set(headers.map(([header]) => header.toLowerCase())).size === headers.length,
      `The tool ${toolName} has two arguments with one x-mcp-header`,
    );
    const { inputSchema, fullSchema } = tool.offer;
    const differs = JSON.stringify(fullSchema) !== JSON.stringify(inputSchema);
    return { ...tool.offer, fullSchema: differs ? fullSchema : undefined, headers };
  });
  return { name, version, instructions, ask, tools: exposed };
}

/** The arguments that a client repeats in `Mcp-Param-` headers, with the path to each. */
function* mirrored(schema: object, path: string[] = []): Generator<[string, string[]]> {
  const { type, properties = {}, "x-mcp-header": header } = Object(schema);
  if (header !== undefined) {
    assert(
      typeof header === "string" && /^[\w!#$%&'*+.^`|~-]+$/.test(header),
      `x-mcp-header must be a header's name, and not "${header}"`,
    );
    // Clients drop a tool that breaks this rule.
    assert(
      ["string", "integer", "boolean"].includes(type),
      `x-mcp-header "${header}" must be on an argument whose type is string, integer or boolean`,
    );
    yield [header, path];
  }
  for (const [name, property] of Object.entries<object>(properties))
    yield* mirrored(property, [...path, name]);
}
