import { createRemoteJWKSet, errors, type JWTPayload, jwtVerify } from "jose";
import { resolve } from "./callbacks.ts";
import type { AnyEnv, Awaitable, Caller, Dynamic, EnvContext } from "./context.ts";
import { demand, refuseUnknown } from "./demand.ts";

export interface JwtOptions<Env = AnyEnv> {
  jwksUrl: Dynamic<string, EnvContext<Env>>;
  issuer: Dynamic<string, EnvContext<Env>>;
  audience: Dynamic<string, EnvContext<Env>>;
  /** Who a verified token's claims stand for, or null for no one. */
  identity(claims: JWTPayload, context: EnvContext<Env>): Awaitable<Caller | null | undefined>;
  /** Finds the token, where it is not in `Authorization: Bearer`. */
  token?(request: Request): string | null | undefined;
}

/** These say that the key set could not be had, and nothing about the token. */
const OUR_FAULTS = [errors.JOSEError.code, errors.JWKSTimeout.code, errors.JWKSInvalid.code];

/** An `authenticate` that verifies JSON Web Tokens against an issuer's published keys. */
export function jwt<Env = AnyEnv>(
  options: JwtOptions<Env>,
): (request: Request, context: EnvContext<Env>) => Promise<Caller | null | undefined> {
  refuseUnknown(options, ["jwksUrl", "issuer", "audience", "identity", "token"]);
  const { jwksUrl, issuer, audience, identity, token: find = bearer } = options;
  demand(
    jwksUrl && issuer && audience && identity,
    "jwt() needs jwksUrl, issuer, audience and identity",
  );
  const keySets = new Map<string, ReturnType<typeof createRemoteJWKSet>>();

  return async (request, context) => {
    const token = find(request);
    if (!token) return null;
    const settings = await Promise.all(
      [jwksUrl, issuer, audience].map((it) => resolve(it, context)),
    );
    const [url, iss, aud] = settings.map((setting) => setting?.trim());
    // The library skips a check that it is given nothing for.
    demand(url && iss && aud, "jwt() was given an empty jwksUrl, issuer or audience");
    const keys = keySets.get(url) ?? createRemoteJWKSet(new URL(url));
    keySets.set(url, keys);
    try {
      const expected = { issuer: iss, audience: aud, requiredClaims: ["exp"], clockTolerance: 5 };
      return await identity((await jwtVerify(token, keys, expected)).payload, context);
    } catch (error) {
      if (error instanceof errors.JOSEError && !OUR_FAULTS.includes(error.code)) return null;
      throw error;
    }
  };
}

function bearer(request: Request): string | undefined {
  return request.headers.get("authorization")?.match(/^bearer +(\S+)$/i)?.[1];
}
