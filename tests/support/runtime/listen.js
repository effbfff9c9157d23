import { serve } from "@hono/node-server";

/** Serves `fetch` as docs/hosts.md shows for each runtime. Gives a function that stops that. */
export function listen(fetch, port) {
  const address = { hostname: "127.0.0.1", port };
  const announce = ({ port }) => console.log(`Listening on http://127.0.0.1:${port}`);
  if (globalThis.Deno) {
    const server = Deno.serve({ ...address, onListen: announce }, fetch);
    return () => server.shutdown();
  }
  if (globalThis.Bun) {
    const server = Bun.serve({ ...address, idleTimeout: 0, maxRequestBodySize: 2 ** 40, fetch });
    announce(server);
    return () => server.stop(true);
  }
  // On a busy machine, closing idle connections races with the client's reuse of them.
  const server = serve({ ...address, serverOptions: { keepAliveTimeout: 0 }, fetch }, announce);
  return () => server.close().closeAllConnections();
}
