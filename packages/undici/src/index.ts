export { createYoink, findYoinkError, type Yoink, type YoinkOptions } from "@yoink/http";
export { installGlobalDispatcher, type YoinkDispatcher, yoinkDispatcher } from "./dispatcher.js";
export { type YoinkInterceptor, yoinkInterceptor } from "./interceptor.js";
