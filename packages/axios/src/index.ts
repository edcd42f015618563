import "./interceptors-use.js";

export { createYoink, findYoinkError, type Yoink, type YoinkOptions } from "@yoink/http";
export { type YoinkLimiter, yoinkLimiter } from "./limiter.js";
