import { agent } from "./agent.ts";
import { slackClick } from "./slack-click.ts";

export const { Session, Directory } = agent;

export default {
  fetch: (request: Request, env: { SLACK_SIGNING_SECRET: string }): Promise<Response> =>
    request.url.endsWith("/slack") ? slackClick(request, env) : agent.fetch(request, env),
};
