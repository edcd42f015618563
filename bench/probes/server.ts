import { createServer } from "node:http";
import { LOOPBACK, listen } from "../../test/support/loopback.js";
import { serve } from "../harness/inside.js";
import { ORDINARY_ROBOTS } from "../site.js";

export const api = serve({
  /** Resolves with its origin. */
  async listen() {
    const server = createServer({ keepAliveTimeout: 120_000 }, ({ url }, response) => {
      response.setHeader("content-type", "text/plain");
      response.end(url === "/robots.txt" ? ORDINARY_ROBOTS : "ok");
    });
    return `http://${LOOPBACK}:${(await listen(server)).port}`;
  },
});
