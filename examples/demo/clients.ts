import { yoinkLimiter } from "@yoink/axios";
import { createFetch } from "@yoink/fetch";
import { yoinkHooks } from "@yoink/got";
import type { Yoink } from "@yoink/http";
import { yoinkDispatcher } from "@yoink/undici";
import axios from "axios";
import got from "got";
import { request } from "undici";

/** Reads one page to its end and resolves with its status. */
export type Get = (url: string) => Promise<number>;

export interface Adapter {
  name: string;
  /** The line that plugs yoink in, as users write it. */
  line: string;
  plug(yoink: Yoink): Get;
}

function withFetch(send: typeof fetch): Get {
  return async (url) => {
    const response = await send(url);
    await response.text();
    return response.status;
  };
}

export const bareFetch: Get = withFetch(fetch);

export const politeFetch: Adapter = {
  name: "fetch",
  line: "const fetch = createFetch(options)",
  plug: (yoink) => withFetch(createFetch(yoink)),
};

export const adapters: Adapter[] = [
  {
    name: "axios",
    line: "axios.interceptors.use(yoinkLimiter(options))",
    plug(yoink) {
      const client = axios.create({ validateStatus: null, proxy: false });
      client.interceptors.use(yoinkLimiter(yoink));
      return async (url) => (await client.get(url)).status;
    },
  },
  {
    name: "undici",
    line: "setGlobalDispatcher(yoinkDispatcher(options))",
    plug(yoink) {
      // Passed with each call, because the other clients share this process.
      const dispatcher = yoinkDispatcher(yoink);
      return async (url) => {
        const { statusCode, body } = await request(url, { dispatcher });
        await body.text();
        return statusCode;
      };
    },
  },
  {
    name: "got",
    line: "got.extend(yoinkHooks(options))",
    plug(yoink) {
      const client = got.extend(yoinkHooks(yoink), { throwHttpErrors: false });
      return async (url) => (await client(url)).statusCode;
    },
  },
  politeFetch,
];
