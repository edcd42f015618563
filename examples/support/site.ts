import { once } from "node:events";
import type { AddressInfo } from "node:net";
import express from "express";
import { rateLimit } from "express-rate-limit";

export interface SiteOptions {
  /** Requests allowed in each window; the rest get a 429. Default 10. */
  limit?: number;
  /** Default 1000. */
  windowMs?: number;
  /** The Crawl-delay in robots.txt, or false for none. Default 0.125: 8 requests a second. */
  crawlDelaySeconds?: number | false;
  /** Which headers announce the limit. With "none" even a 429 names no wait. Default "draft-8". */
  quotaHeaders?: "draft-8" | "legacy" | "none";
  /** Adds routes behind the limit. Any other path answers `{ "path": … }`. */
  routes?: (app: express.Express) => void;
}

export interface Visit {
  /** `performance.now()` on arrival. */
  at: number;
  path: string;
  status: number;
}

export interface Site {
  /** The origin, with no trailing slash. */
  url: string;
  /** Every answered request except robots.txt. */
  visits: Visit[];
  close(): Promise<void>;
}

/** Starts a rate-limited site on a free loopback port. */
export async function startSite(options: SiteOptions = {}): Promise<Site> {
  const { limit = 10, windowMs = 1000, crawlDelaySeconds = 0.125 } = options;
  const { quotaHeaders = "draft-8", routes } = options;
  const visits: Visit[] = [];
  const app = express();

  app.get("/robots.txt", (_request, response) => {
    const rule = crawlDelaySeconds === false ? "Disallow:" : `Crawl-delay: ${crawlDelaySeconds}`;
    response.type("text/plain").send(`User-agent: *\n${rule}\n`);
  });
  app.use(({ path }, response, next) => {
    const at = performance.now();
    response.on("finish", () => visits.push({ at, path, status: response.statusCode }));
    next();
  });
  app.use(
    rateLimit({
      limit,
      windowMs,
      standardHeaders: quotaHeaders === "draft-8" && "draft-8",
      legacyHeaders: quotaHeaders === "legacy",
    }),
  );
  routes?.(app);
  app.use(({ path }, response) => {
    response.json({ path });
  });

  const server = app.listen(0, "127.0.0.1");
  await once(server, "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    visits,
    async close() {
      server.close();
      server.closeAllConnections();
      await once(server, "close");
    },
  };
}
