export type { YoinkOptions } from "@yoink/http";
export { loadConfig } from "./load.js";
