// The official MCP server SDK, mounted as `createMcpHandler` documents for Workers: a server for
// each request, behind its Host and Origin checks. The schema is built once, which favours it.

import {
  createMcpHandler,
  hostHeaderValidationResponse,
  localhostAllowedHostnames,
  localhostAllowedOrigins,
  McpServer,
  originValidationResponse,
} from "@modelcontextprotocol/server";
import { refuseStranger } from "./common.js";
import { description, inputSchema, lookUp } from "./orders.js";

const handler = createMcpHandler(() => {
  const server = new McpServer({ name: "bench", version: "1.0.0" });
  server.registerTool("look", { description, inputSchema }, (input) => ({
    content: [{ type: "text", text: lookUp(input) }],
  }));
  return server;
});

export default {
  fetch: (request, env) =>
    hostHeaderValidationResponse(request, localhostAllowedHostnames()) ??
    originValidationResponse(request, localhostAllowedOrigins()) ??
    refuseStranger(request, env) ??
    handler.fetch(request),
};
