import type { AxiosAdapter } from "axios";
import { type Config, getAdapter } from "../config.js";

export type Fetch = (input: Request | string, init?: RequestInit) => Promise<Response>;

/** Stands in for fetch in one run of the adapter. It is given the fetch that it replaces. */
export type FetchTap = (fetch: Fetch, ...args: Parameters<Fetch>) => Promise<Response>;

// axios keeps an adapter for ever for each `env.fetch`, so there is one, and the tap rides along.
const envFetch: Fetch = (input, init) => {
  const { yoinkTap, ...rest } = init as RequestInit & { yoinkTap: Fetch };
  return yoinkTap(input, rest);
};

let readsEnvFetch: boolean | undefined;

/** axios's fetch adapter, calling `tap` where it would call fetch. It may change its config. */
export function tappedAdapter(tap: FetchTap): AxiosAdapter {
  readsEnvFetch ??=
    getAdapter("fetch", { env: { fetch: envFetch as Env["fetch"] } }) !== getAdapter("fetch");
  return (sent) => (readsEnvFetch ? throughEnv(sent, tap) : throughGlobal(sent, tap));
}

type Env = NonNullable<Config["env"]>;

function throughEnv(sent: Config, tap: FetchTap): ReturnType<AxiosAdapter> {
  const fetch = (sent.env?.fetch ?? globalThis.fetch) as Fetch;
  const yoinkTap: Fetch = (input, init) => tap(fetch, input, init);
  sent.fetchOptions = { ...sent.fetchOptions, yoinkTap };
  return getAdapter("fetch", { env: { ...sent.env, fetch: envFetch as Env["fetch"] } })(sent);
}

/**
 * Before 1.12 the adapter knows only the global fetch, and calls it before it first yields, so no
 * other code runs while that is swapped. With `onUploadProgress` it yields first and misses the tap.
 */
function throughGlobal(sent: Config, tap: FetchTap): ReturnType<AxiosAdapter> {
  const { fetch } = globalThis;
  globalThis.fetch = (input, init) => {
    globalThis.fetch = fetch;
    return tap(fetch, input as Request, init);
  };
  try {
    return getAdapter("fetch")(sent);
  } finally {
    globalThis.fetch = fetch;
  }
}
