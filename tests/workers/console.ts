// The contract's agent as a host would serve it to browsers: with the console, and with a cookie in
// place of the token. It also counts the rows that its sessions read.

import { consoleAt } from "../../dist/node/console.js";
import worker, { Session as Unmetered } from "./agent.ts";

export { Directory } from "./agent.ts";

interface Sql {
  exec(...args: unknown[]): { rowsRead: number };
}

const page = consoleAt("");
const cursors: { rowsRead: number }[] = [];

export class Session extends Unmetered {
  constructor(state: { storage: { sql: Sql } }, env: never) {
    const { sql } = state.storage;
    const exec = sql.exec.bind(sql);
    sql.exec = (...args) => cursors[cursors.push(exec(...args)) - 1];
    super(state, env);
  }
}

export default {
  fetch(request: Request, env: never): Response | Promise<Response> {
    if (request.url.endsWith("/rows-read")) {
      return Response.json(cursors.splice(0).reduce((sum, { rowsRead }) => sum + rowsRead, 0));
    }
    const headers = new Headers(request.headers);
    const cookie = headers.get("cookie")?.match(/^caller=(.*)/)?.[1];
    if (cookie && !headers.has("authorization"))
      headers.set("authorization", decodeURIComponent(cookie));
    return page(request) ?? worker.fetch(new Request(request, { headers }), env);
  },
};
