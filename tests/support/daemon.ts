import { type ChildProcess, type SpawnOptions, spawn } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { atExit } from "./exit.ts";

export interface Daemon {
  child: ChildProcess;
  /** Rejects when the program ends, however it does. Race it against what waits on the program. */
  died: Promise<never>;
  stop(): Promise<void>;
}

/** Starts a server in its own process group, so that its children end with it and with us. */
export function startDaemon(command: string, args: string[], options: SpawnOptions): Daemon {
  const child = spawn(command, args, { ...options, detached: true });
  const signalGroup = (signal: NodeJS.Signals) => {
    try {
      if (child.pid) process.kill(-child.pid, signal);
    } catch {
      // The whole group has ended already.
    }
  };
  const forget = atExit(() => signalGroup("SIGKILL"));

  const died = new Promise<never>((_, reject) => {
    child.once("error", reject);
    child.once("exit", (code, signal) => {
      reject(new Error(`${[command, ...args].join(" ")} ended with ${signal ?? code}`));
    });
  });
  const ended = died.catch(() => {});

  return {
    child,
    died,
    async stop() {
      signalGroup("SIGTERM");
      await Promise.race([ended, sleep(3000, undefined, { ref: false })]);
      signalGroup("SIGKILL");
      forget();
    },
  };
}
