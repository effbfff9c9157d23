import type { TaskState } from "./wire.ts";

const FINAL: (TaskState | undefined)[] = ["completed", "failed", "canceled", "stopped"];

/** Whether a task in this state has ended. */
export const isFinal = (state: TaskState | undefined): boolean => FINAL.includes(state);
