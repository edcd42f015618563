import type { Send, Services } from "./layer.js";

export function cacheLayer(_services: Services, next: Send): Send {
  return next;
}
