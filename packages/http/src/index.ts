export { findYoinkError } from "@yoink/core";
export type { HostOptions, YoinkOptions } from "@yoink/core/internal";
export { parseRobots, type RobotsRules } from "./robots/parse.js";
export { createYoink, type Yoink } from "./yoink.js";
