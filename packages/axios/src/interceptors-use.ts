import axios, { type Axios } from "axios";
import type { YoinkLimiter } from "./limiter.js";

declare module "axios" {
  interface AxiosInstance {
    interceptors: {
      request: AxiosInterceptorManager<InternalAxiosRequestConfig>;
      response: AxiosInterceptorManager<AxiosResponse>;
      /** Installs `yoinkLimiter()`. Returns an id for `interceptors.request.eject`. */
      use(limiter: YoinkLimiter): number;
    };
  }
}

type Interceptors = Axios["interceptors"];

function use(this: Interceptors, limiter: YoinkLimiter): number {
  if (typeof limiter !== "function" || !("yoink" in limiter)) {
    throw new TypeError(
      "interceptors.use() takes the result of yoinkLimiter(). " +
        "Other interceptors go to interceptors.request.use() or interceptors.response.use().",
    );
  }
  return this.request.use(limiter, null, { synchronous: true });
}

function addUse(interceptors: Interceptors | undefined): void {
  if (!interceptors || "use" in interceptors) return;
  Object.defineProperty(interceptors, "use", { value: use, writable: true, configurable: true });
}

// At import, because `axios.interceptors.use` is looked up before its argument is evaluated.
addUse(axios.interceptors);

// The constructor assigns `this.interceptors`, so a setter reaches every later instance.
if (!Object.hasOwn(axios.Axios.prototype, "interceptors")) {
  Object.defineProperty(axios.Axios.prototype, "interceptors", {
    configurable: true,
    get: () => undefined,
    set(this: object, value: Interceptors | undefined) {
      addUse(value);
      Object.defineProperty(this, "interceptors", {
        value,
        writable: true,
        enumerable: true,
        configurable: true,
      });
    },
  });
}
