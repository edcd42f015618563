export type { OnUnavailable } from "@yoink/core/internal";
export { type SqliteStoreOptions, sqliteStore } from "./store.js";
