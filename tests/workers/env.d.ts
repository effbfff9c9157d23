declare module "cloudflare:workers" {
  export const env: Record<"SETTINGS" | "MODEL_URL" | "SERVICE_URL", string> & { AI: unknown };
}
