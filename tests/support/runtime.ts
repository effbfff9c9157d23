// Runs a Worker's code on `stayline/node`, in a process of Node, Deno or Bun. It has the methods of
// `Workerd`, so that a test cannot tell them apart.

import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import type { BuildOptions } from "esbuild";
import { bundle, type Module } from "./bundle.ts";
import { atExit, tempFolder } from "./exit.ts";
import { until } from "./until.ts";
import type { WorkerOptions } from "./workerd.ts";

/** The command that runs a script. */
export const RUNTIMES = {
  node: [process.execPath],
  deno: ["deno", "run", "--allow-net=127.0.0.1", "--allow-read", "--allow-write", "--allow-env"],
  bun: ["bun", "run", "--no-install"],
};

export type RuntimeName = keyof typeof RUNTIMES;

/** Turns off the update checks and telemetry of Deno and Bun. */
export const QUIET = { DENO_NO_UPDATE_CHECK: "1", DO_NOT_TRACK: "1", NO_COLOR: "1" };

export interface RuntimeOptions
  extends Pick<WorkerOptions, "vars" | "objects" | "bucket" | "v8Flags"> {
  /** From `bundleForRuntime`. */
  entry: Module[];
  /** Arguments for `ulimit`. A write past `-f` fails, as on a full disk. */
  ulimit?: string;
  /** In place of its own `disk`. */
  dataDir?: string;
  /** How far its wall clock is from the machine's. */
  skewMs?: number;
}

const shim = (name: string): string => join(import.meta.dirname, "runtime", name);

/** One script: the Worker at `entry`, behind the runtime's usual HTTP server. */
export function bundleForRuntime(entry: URL, options?: BuildOptions): Promise<Module[]> {
  return bundle(shim("serve.js"), {
    platform: "node",
    conditions: [],
    ...options,
    alias: {
      worker: fileURLToPath(entry),
      "cloudflare:workers": shim("env.js"),
      ...options?.alias,
    },
  });
}

export class Runtime {
  /** The host's `dataDir`. */
  readonly disk: string;
  /** Where the bucket keeps what it holds. */
  readonly bucketDisk: string;
  /** All that has been printed, across restarts. */
  logs = "";
  /** When the current process was spawned, by `performance.now()`. */
  startedAt = 0;
  readonly #name: RuntimeName;
  readonly #folder = tempFolder();
  #port = 0;
  #options: RuntimeOptions;
  #process?: { child: ChildProcess; closed: Promise<unknown> };

  static async start(name: RuntimeName, options: RuntimeOptions): Promise<Runtime> {
    const server = new Runtime(name, options);
    await server.restart();
    return server;
  }

  private constructor(name: RuntimeName, options: RuntimeOptions) {
    this.disk = join(this.#folder, "disk");
    this.bucketDisk = join(this.#folder, "bucket");
    this.#name = name;
    this.#options = options;
  }

  get url(): string {
    return `http://127.0.0.1:${this.#port}`;
  }

  get pid(): number | undefined {
    return this.#process?.child.pid;
  }

  /** Resolves when the current process has ended. */
  get ended(): Promise<unknown> | undefined {
    return this.#process?.closed;
  }

  /** Runs one of the commands of `runtime/control.js`, and gives what it answered. */
  async control(
    command: "close" | "corrupt" | "setClock" | "wasmBytes",
    argument?: object,
  ): Promise<unknown> {
    const from = this.logs.length;
    this.#process?.child.stdin?.write(`${JSON.stringify([command, argument])}\n`);
    // An open input would keep the process alive.
    if (command === "close") this.#process?.child.stdin?.end();
    const [, answer] = await until(() => /^Done: (.*)\n/m.exec(this.logs.slice(from)));
    return JSON.parse(answer);
  }

  /** SIGKILL: nothing gets to flush or say goodbye. */
  async kill(): Promise<void> {
    this.#process?.child.kill("SIGKILL");
    await this.#process?.closed;
  }

  /** Kills it if it runs, and starts it on the same disk and port. `changes` make it a deploy. */
  async restart(changes?: Partial<RuntimeOptions>): Promise<void> {
    await this.kill();
    this.#options = { ...this.#options, ...changes };
    const { entry, vars, objects, bucket, ulimit, skewMs, dataDir = this.disk } = this.#options;
    const script = join(this.#folder, "server.mjs");
    await writeFile(script, entry[0].contents);

    const limited = ulimit
      ? ["bash", "-c", `trap "" XFSZ; ulimit ${ulimit} && exec "$@"`, "bash"]
      : [];
    const flags = this.#name === "node" ? (this.#options.v8Flags ?? []) : [];
    const [command, ...args] = [...limited, ...RUNTIMES[this.#name], ...flags, script];
    const buckets = bucket ? { [bucket]: this.bucketDisk } : {};
    const SERVER = JSON.stringify({ port: this.#port, dataDir, vars, objects, buckets, skewMs });
    const env = { ...process.env, ...QUIET, DENO_DIR: join(this.#folder, "deno"), SERVER };
    this.startedAt = performance.now();
    const child = spawn(command, args, { cwd: this.#folder, env, stdio: "pipe" });
    const forget = atExit(() => child.kill("SIGKILL"));
    const closed = once(child, "close").finally(forget);
    this.#process = { child, closed };
    for (const output of [child.stdout, child.stderr]) {
      output.setEncoding("utf8").on("data", (text) => {
        this.logs += text;
      });
    }

    const [said] = await Promise.race([once(child.stdout, "data"), closed]);
    const port = /^Listening on .*:(\d+)/.exec(said)?.[1];
    if (!port) throw new Error(`${this.#name} did not start:\n${this.logs}`);
    this.#port = Number(port);
  }

  /** Kills it and removes its disk. */
  async stop(): Promise<void> {
    await this.kill();
    await rm(this.#folder, { recursive: true, force: true });
  }
}
