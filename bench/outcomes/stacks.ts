import type { YoinkOptions } from "@yoink/http";

/** Reads one page to its end and resolves with its status. */
export type Get = (url: string) => Promise<number>;

/** What a client is told. The peers know only `requestsPerSecond`. */
export type Told = Pick<YoinkOptions, "requestsPerSecond" | "burstSize" | "limits">;

// The peers send one request an interval, their kindest setting: "50 a second" is 50 at once.
const intervalMsOf = ({ requestsPerSecond = 2 }: Told): number => 1_000 / requestsPerSecond;

async function statusOf(answer: Promise<{ statusCode: number; body: { text(): unknown } }>) {
  const { statusCode, body } = await answer;
  await body.text();
  return statusCode;
}

/** Each loads only its own libraries, and keeps their default number of retries. */
export const STACKS = {
  async yoink(told) {
    const fetch = (await import("@yoink/fetch")).createFetch(told);
    return async (url) => {
      const response = await fetch(url);
      await response.text();
      return response.status;
    };
  },

  async "yoink with axios"(told) {
    const { yoinkLimiter } = await import("@yoink/axios");
    const client = (await import("axios")).default.create({ proxy: false });
    client.interceptors.use(yoinkLimiter(told));
    return async (url) => (await client.get(url)).status;
  },

  async "yoink with got"(told) {
    const { yoinkHooks } = await import("@yoink/got");
    const client = (await import("got")).default.extend(yoinkHooks(told));
    return async (url) => (await client(url)).statusCode;
  },

  async "yoink with undici"(told) {
    const { request } = await import("undici");
    const dispatcher = (await import("@yoink/undici")).yoinkDispatcher(told);
    return (url) => statusOf(request(url, { dispatcher }));
  },

  async "axios-rate-limit + axios-retry"(told) {
    const { default: rateLimit } = await import("axios-rate-limit");
    const { default: axiosRetry, exponentialDelay } = await import("axios-retry");
    const client = rateLimit((await import("axios")).default.create({ proxy: false }), {
      limits: [{ maxRequests: 1, duration: intervalMsOf(told) }],
    });
    axiosRetry(client, { retryDelay: exponentialDelay });
    return async (url) => (await client.get(url)).status;
  },

  async "Bottleneck + got"(told) {
    const { default: Bottleneck } = await import("bottleneck");
    const { default: got } = await import("got");
    const limiter = new Bottleneck({ minTime: intervalMsOf(told) });
    return (url) => limiter.schedule(async () => (await got(url)).statusCode);
  },

  async "p-queue + undici retry"(told) {
    const { default: PQueue } = await import("p-queue");
    const { Agent, RetryAgent, request } = await import("undici");
    const queue = new PQueue({ intervalCap: 1, interval: intervalMsOf(told) });
    const dispatcher = new RetryAgent(new Agent());
    return (url) => queue.add(() => statusOf(request(url, { dispatcher })));
  },
} satisfies Record<string, (told: Told) => Promise<Get>>;

export type StackName = keyof typeof STACKS;
