// What the two Node examples read from their environment.

import type { Env } from "./agent.ts";

const { MODEL_URL = "", MODEL_KEY, MODEL = "", TOKEN = "", DATA_DIR, PORT } = process.env;

export const env: Env = { MODEL_URL, MODEL_KEY, MODEL, TOKEN };
export const dataDir: string = DATA_DIR ?? "data";
export const port: number = Number(PORT ?? 8787);
