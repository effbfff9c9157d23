// Stands in for `cloudflare:workers`, from which the test Workers read their settings.

export const env = JSON.parse(process.env.SERVER).vars ?? {};
