import { defineConfig } from "vite";

// The page and the agent share an origin, so the agent needs no `allowedOrigins`.
const agent = { target: process.env.AGENT_URL ?? "http://127.0.0.1:8787", changeOrigin: false };

export default defineConfig({
  server: { proxy: { "^/(chat|files|sessions|tasks)(/|$)": agent } },
});
