// The official MCP server SDK, mounted as `createMcpHandler` documents for Workers: a server for
// each request, behind its Host and Origin checks.

import {
  createMcpHandler,
  hostHeaderValidationResponse,
  localhostAllowedHostnames,
  localhostAllowedOrigins,
  McpServer,
  originValidationResponse,
} from "@modelcontextprotocol/server";
import { refuseStranger } from "./common.js";
import { description, lookUp, newSchema } from "./orders.js";

export function serve(schema) {
  const handler = createMcpHandler(() => {
    const server = new McpServer({ name: "bench", version: "1.0.0" });
    server.registerTool("look", { description, inputSchema: schema() }, (input) => ({
      content: [{ type: "text", text: lookUp(input) }],
    }));
    return server;
  });
  return {
    fetch: (request, env) =>
      hostHeaderValidationResponse(request, localhostAllowedHostnames()) ??
      originValidationResponse(request, localhostAllowedOrigins()) ??
      refuseStranger(request, env) ??
      handler.fetch(request),
  };
}

// Its serving guide builds the schema inside the factory.
export default serve(newSchema);
