// Runs a Worker on the bare workerd binary. One process is the whole server, so a test can kill it
// and a benchmark can read its CPU time.

import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdir, rm, writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { join } from "node:path";
import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import { simulateR2 } from "./bucket.ts";
import { bundle, type Module } from "./bundle.ts";
import { atExit, tempFolder } from "./exit.ts";

const wrangler = createRequire(import.meta.url).resolve("wrangler");
const BINARY: string = createRequire(wrangler)("workerd").default;

export interface WorkerOptions {
  /** The entry file, or its bundle. */
  entry: string | URL | Module[];
  /** Text bindings. */
  vars?: Record<string, string>;
  /** Durable Object classes by binding name. The default is `{ SESSION: "Session" }`. */
  objects?: Record<string, string>;
  /** A server to stand behind a Workers AI binding, `AI`. */
  aiUrl?: string;
  /** The name of an R2 binding. */
  bucket?: string;
  nodejsCompat?: boolean;
  compatibilityFlags?: string[];
  v8Flags?: string[];
}

export class Workerd {
  /** Where the objects' SQLite files are, in a folder for each class. */
  readonly disk: string;
  /** Where the bucket keeps what it holds. */
  readonly bucketDisk: string;
  /** All that the Worker and the runtime have printed, across restarts. */
  logs = "";
  /** When the current process was spawned, by `performance.now()`. */
  startedAt = 0;
  readonly #folder: string;
  #port = 0;
  #options: WorkerOptions;
  #process?: { child: ChildProcess; closed: Promise<unknown> };

  static async start(options: WorkerOptions): Promise<Workerd> {
    const server = new Workerd(tempFolder(), options);
    try {
      await mkdir(server.disk);
      await server.restart(options);
      return server;
    } catch (error) {
      await server.stop();
      throw error;
    }
  }

  private constructor(folder: string, options: WorkerOptions) {
    this.disk = join(folder, "disk");
    this.bucketDisk = join(folder, "bucket");
    this.#folder = folder;
    this.#options = options;
  }

  get url(): string {
    return `http://127.0.0.1:${this.#port}`;
  }

  get pid(): number | undefined {
    return this.#process?.child.pid;
  }

  /** SIGKILL: nothing gets to flush or say goodbye. */
  async kill(): Promise<void> {
    this.#process?.child.kill("SIGKILL");
    await this.#process?.closed;
  }

  /** Kills it if it runs, and starts it on the same disk and port. `changes` make it a deploy. */
  async restart(changes?: Partial<WorkerOptions>): Promise<void> {
    await this.kill();
    if (changes) {
      this.#options = { ...this.#options, ...changes };
      await writeConfig(this.#folder, this.#options);
    }
    await this.#spawn();
  }

  /** Kills it and removes its disk. */
  async stop(): Promise<void> {
    await this.kill();
    await rm(this.#folder, { recursive: true, force: true });
  }

  async #spawn(): Promise<void> {
    const address = `--socket-addr=http=127.0.0.1:${this.#port}`;
    this.startedAt = performance.now();
    const flags = ["--control-fd=3", "--verbose"];
    // The R2 simulator needs it.
    if (this.#options.bucket) flags.push("--experimental");
    const child = spawn(BINARY, ["serve", "config.capnp", address, ...flags], {
      cwd: this.#folder,
      env: { ...process.env, PWD: this.#folder },
      stdio: ["ignore", "pipe", "pipe", "pipe"],
    });
    const forget = atExit(() => child.kill("SIGKILL"));
    const closed = once(child, "close").finally(forget);
    this.#process = { child, closed };
    for (const output of [child.stdout, child.stderr]) {
      output?.setEncoding("utf8").on("data", (text) => {
        this.logs += text;
      });
    }

    for await (const line of createInterface(child.stdio[3] as Readable)) {
      const { event, port } = JSON.parse(line);
      if (event !== "listen") continue;
      this.#port = port;
      return;
    }
    await closed;
    throw new Error(`workerd did not start:\n${this.logs}`);
  }
}

async function writeConfig(folder: string, options: WorkerOptions): Promise<void> {
  const { entry, vars = {}, objects = { SESSION: "Session" }, compatibilityFlags = [] } = options;
  const modules = Array.isArray(entry) ? entry : await bundle(entry);
  for (const { name, contents } of modules) await writeFile(join(folder, name), contents);

  const quote = JSON.stringify;
  const flags = options.nodejsCompat ? [] : ["no_nodejs_compat", "no_nodejs_compat_v2"];
  const embeds = modules.map(({ name }) => {
    const kind = name.endsWith(".wasm") ? "wasm" : "esModule";
    return `(name = ${quote(name)}, ${kind} = embed ${quote(name)})`;
  });
  const bindings = [
    ...Object.entries(vars).map(([name, text]) => `(name = "${name}", text = ${quote(text)})`),
    ...Object.entries(objects).map(
      ([name, type]) => `(name = "${name}", durableObjectNamespace = "${type}")`,
    ),
  ];
  const ai = options.aiUrl && new URL(options.aiUrl).host;
  if (ai) {
    bindings.push(`(name = "AI", wrapped = (
      moduleName = "cloudflare-internal:ai-api",
      innerBindings = [(name = "fetcher", service = "ai")],
    ))`);
  }
  const r2 = options.bucket ? await simulateR2(folder, options.bucket) : undefined;
  if (r2) bindings.push(r2.binding);
  const namespaces = [...new Set(Object.values(objects))].map(
    (type) => `(className = "${type}", uniqueKey = "${type}", enableSql = true)`,
  );
  await writeFile(
    join(folder, "config.capnp"),
    `using Workerd = import "/workerd/workerd.capnp";
    const config :Workerd.Config = (
      v8Flags = ${quote(options.v8Flags ?? [])},
      sockets = [(name = "http", service = "main")],
      extensions = [${r2?.extension ?? ""}],
      services = [
        (name = "main", worker = (
          modules = [${embeds}],
          compatibilityDate = "2026-10-01",
          compatibilityFlags = ${quote([...flags, ...compatibilityFlags])},
          bindings = [${bindings}],
          durableObjectNamespaces = [${namespaces}],
          durableObjectStorage = (localDisk = "disk"),
        )),
        ${ai ? `(name = "ai", external = (address = "${ai}", http = ())),` : ""}
        ${r2?.services ?? ""}
        (name = "disk", disk = (path = "disk", writable = true)),
        (name = "internet", network = (allow = ["127.0.0.0/8", "::1/128"])),
      ],
    );`,
  );
}
