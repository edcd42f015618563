import type { AxiosProgressEvent } from "axios";
import type { Config } from "./config.js";

/** Keeps `onDownloadProgress` quiet about a response that may never be the caller's. */
export class ProgressGate {
  readonly #report: Config["onDownloadProgress"];
  #isOpen = false;
  #missed: AxiosProgressEvent | undefined;

  /** Puts itself in `sent`. */
  constructor(sent: Config) {
    this.#report = sent.onDownloadProgress;
    sent.onDownloadProgress = (event) => {
      if (this.#isOpen) this.#report?.(event);
      else this.#missed = event;
    };
  }

  open(): void {
    this.#isOpen = true;
    if (this.#missed) this.#report?.(this.#missed);
  }
}
