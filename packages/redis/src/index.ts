export type { OnUnavailable } from "@yoink/core/internal";
export type { RedisClient } from "./client.js";
export { type RedisStoreOptions, redisStore } from "./store.js";
