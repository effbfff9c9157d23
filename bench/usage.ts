// What a process has used, from Linux's /proc.

import { readdirSync, readFileSync } from "node:fs";

/** CPU time over all threads. The scheduler counts nanoseconds, where `stat` counts 10 ms ticks. */
export function cpuMs(pid: number | undefined): number {
  return readdirSync(`/proc/${pid}/task`)
    .map((thread) => readFileSync(`/proc/${pid}/task/${thread}/schedstat`, "utf8"))
    .reduce((sum, stat) => sum + Number.parseInt(stat, 10) / 1e6, 0);
}

export function residentMiB(pid: number | undefined): number {
  const status = readFileSync(`/proc/${pid}/status`, "utf8");
  return Number(status.match(/VmRSS:\s*(\d+)/)?.[1]) / 1024;
}
