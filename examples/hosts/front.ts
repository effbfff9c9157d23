// An app that reaches worker.ts through a service binding.

interface Env {
  AGENT: { fetch(request: Request): Promise<Response> };
}

export default {
  async fetch(request: Request, env: Env): Promise<Response> {
    const { pathname } = new URL(request.url);
    return pathname.startsWith("/agent/")
      ? env.AGENT.fetch(request)
      : new Response("The app is up");
  },
};
