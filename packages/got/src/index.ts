export { createYoink, findYoinkError, type Yoink, type YoinkOptions } from "@yoink/http";
export { type YoinkHooks, yoinkHooks } from "./hooks.js";
