import type { Redis } from "ioredis";

const CONNECT_TIMEOUT_MS = 5_000;
const KEEP_ALIVE_MS = 10_000;

/**
 * The part of an ioredis client that the store uses, for a connection that nobody will close.
 * It connects when a command needs it, and has no timer or socket that keeps the process alive:
 * the store's own deadline does that for as long as it awaits an answer.
 */
export function onDemandClient(Client: typeof Redis, url: URL) {
  let connection: Promise<Redis> | undefined;

  function connect(): Promise<Redis> {
    return new Promise((resolve, reject) => {
      const client = new Client(url.href, {
        // The store decides when to try again, and what is safe to send twice.
        retryStrategy: null,
        connectTimeout: CONNECT_TIMEOUT_MS,
        keepAlive: KEEP_ALIVE_MS,
      });
      client.on("connect", () => client.stream.unref());
      client.on("ready", () => resolve(client));
      client.on("error", (error: NodeJS.ErrnoException) => {
        // The message alone: the error of a refused AUTH carries the password.
        reject(new Error(error.message || error.code));
        if (!client.stream?.destroyed) client.disconnect();
      });
      client.once("end", () => {
        connection = undefined;
        reject(new Error("the connection was closed"));
      });
    });
  }

  const command =
    (name: "eval" | "evalsha") =>
    async (script: string, keyCount: number, keysAndArguments: string[]): Promise<unknown> => {
      connection ??= connect();
      return (await connection).call(name, [script, keyCount, ...keysAndArguments]);
    };
  return { status: "ready", eval: command("eval"), evalsha: command("evalsha") };
}
