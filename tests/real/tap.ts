import { once } from "node:events";
import { createServer, request as forward } from "node:http";
import type { AddressInfo } from "node:net";
import { pipeline } from "node:stream";

/** A relay to `baseUrl` that keeps the body of each request and of its response. */
export async function startTap(baseUrl: string) {
  const exchanges: { sent: Buffer[]; received: Buffer[]; path?: string }[] = [];
  const server = createServer((request, response) => {
    const sent: Buffer[] = [];
    const received: Buffer[] = [];
    exchanges.push({ sent, received, path: request.url });
    const { method, headers, url = "" } = request;
    const upstream = forward(new URL(url, baseUrl), { method, headers }, (answer) => {
      response.writeHead(answer.statusCode ?? 502, answer.headers);
      answer.on("data", (bytes) => received.push(bytes));
      pipeline(answer, response, () => {});
    });
    upstream.on("error", () => response.destroy());
    request.on("data", (bytes) => sent.push(bytes)).pipe(upstream);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");

  const url = new URL(baseUrl);
  url.port = String((server.address() as AddressInfo).port);
  return {
    url: url.href,
    exchanges: () =>
      exchanges.map(({ sent, received, path }) => ({
        path,
        request: Buffer.concat(sent).toString(),
        response: Buffer.concat(received).toString(),
      })),
    stop: () => server.close().closeAllConnections(),
  };
}
