import type { ClientRequest, IncomingMessage } from "node:http";
import { AxiosError } from "axios";
import type { Config } from "../config.js";

export function timeoutError(config: Config, request: unknown): AxiosError {
  return new AxiosError(
    config.timeoutErrorMessage || `timeout of ${config.timeout}ms exceeded`,
    config.transitional?.clarifyTimeoutError ? AxiosError.ETIMEDOUT : AxiosError.ECONNABORTED,
    config,
    request,
  );
}

/**
 * Gives `timeout` the meaning that it has on axios's own transport: one deadline for the headers,
 * over all the hops of a call, and then a limit on silence. Node's request knows only the second.
 */
export function addDeadline(request: ClientRequest, config: Config, spentMs: number): void {
  const setIdleTimeout = request.setTimeout;
  const follows = config.maxRedirects !== 0;

  request.setTimeout = (timeoutMs, onTimeout) => {
    request.setTimeout = setIdleTimeout;
    if (!timeoutMs || !onTimeout) return request.setTimeout(timeoutMs, onTimeout);

    let timer: NodeJS.Timeout | undefined;
    let message: IncomingMessage | undefined;
    const start = (): void => {
      timer = setTimeout(onTimeout, Math.max(1, timeoutMs - spentMs));
    };
    if (follows) request.once("socket", start);
    else start();
    request.once("close", () => clearTimeout(timer));
    request.once("response", (response) => {
      message = response;
      clearTimeout(timer);
    });

    return request.setTimeout(timeoutMs, () => {
      if (message?.complete) return;
      onTimeout();
      // For a stream axios has settled already, and `onTimeout` does nothing.
      if (follows) message?.destroy(timeoutError(config, request));
    });
  };
}
