/** Written by `www/vite.config.ts`. The keys are paths within the console's folder. */
export const files: Map<string, { headers: Record<string, string>; body: string }>;
