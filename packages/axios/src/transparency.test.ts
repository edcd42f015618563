import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { brotliCompressSync, gzipSync } from "node:zlib";
import axios from "axios";
import NodeFormData from "form-data";
import { describe, expect, test } from "vitest";
import { startProxy } from "../../../test/support/proxy.js";
import { RESET, SILENCE, startServer } from "../../../test/support/server.js";
import { endless, polite, serve } from "../test/helpers.js";

const UNBINDING = { requestsPerSecond: 1e5, burstSize: 1e3, respectRobots: false, retry: false };
const JSON_BODY = { headers: { "content-type": "application/json" }, body: '\ufeff{"é":1}' };

const to = (status, location) => ({ status, headers: { location } });
const encoded = (name, encode) => ({ headers: { "content-encoding": name }, body: encode("text") });
const slowly = async function* () {
  for (const part of ["a", "b", "c"]) yield sleep(20, Buffer.from(part));
};

async function dataOf(data) {
  if (data?.pipe || data?.getReader) return buffer(data).then(String, (error) => error.code);
  if (data instanceof Blob) return [data.type, await data.text()];
  if (data instanceof FormData) return [...data];
  return data instanceof ArrayBuffer ? ["ArrayBuffer", Buffer.from(data)] : data;
}

async function responseOf(response) {
  if (!response) return undefined;
  const { status, statusText, headers, config, request, data } = response;
  return {
    head: [status, statusText, { ...headers, date: "" }],
    data: await dataOf(data),
    config: [Object.keys(config).sort(), config.url, config.method, config.timeout],
    responseUrl: request.res?.responseUrl,
  };
}

/** Makes one call bare and one with yoink, and requires the same at both servers and the caller. */
async function expectSame(adapter, scenario) {
  let script = [];
  const answer = () => (script.length > 1 ? script.shift() : script[0]);
  const [a, b] = await Promise.all([startServer({ answer }), startServer({ answer })]);
  const proxy = await startProxy({ auth: { username: "u", password: "p" } });

  async function observe(instance) {
    const notes = [];
    const { answers = [200], ...config } = scenario({ a, b, proxy, notes });
    script = answers;
    const result = await instance({ url: `${a.url}/x`, ...config }).then(
      responseOf,
      async (error) => ({
        error: [error.constructor, error.name, error.code, error.message, error.config?.url],
        response: await responseOf(error.response),
      }),
    );
    const unrandom = (text) =>
      String(text).replace(/[-\w.]*(-{10}|boundary-|formdata-)[-\w]+/g, "B");
    const wire = [a, b].map(({ requests }) =>
      requests
        .splice(0)
        .map((it) => [it.method, it.path, unrandom(it.rawHeaders), unrandom(it.body)]),
    );
    return { result, wire, notes, proxied: proxy.requests.splice(0).map(({ target }) => target) };
  }

  try {
    const bare = await observe(axios.create({ adapter }));
    expect(await observe(polite(UNBINDING, { adapter }).instance)).toEqual(bare);
  } finally {
    await Promise.all([a.close(), b.close(), proxy.close()]);
  }
}

const post = (data, ...answers) => ({ method: "post", data, answers: [...answers, 200] });
const secrets = { Authorization: "Bearer t", Cookie: "a=1", "X-Key": "k" };

const BOTH = {
  "baseURL and params": ({ a }) => ({ baseURL: `${a.url}/v1`, url: "x?a=1", params: { b: [1] } }),
  ...Object.fromEntries(
    ["json", "text", "arraybuffer", "stream", "blob", "document"].map((responseType) => [
      `responseType ${responseType}`,
      () => ({ responseType, answers: [to(302, "/y"), JSON_BODY] }),
    ]),
  ),
  gzip: () => ({ answers: [encoded("gzip", gzipSync)] }),
  "a brotli stream": () => ({
    responseType: "stream",
    answers: [encoded("br", brotliCompressSync)],
  }),
  "a 404": () => ({ answers: [{ ...JSON_BODY, status: 404 }] }),
  "a 404 stream": () => ({ responseType: "stream", answers: [404] }),
  "a 204": () => ({ answers: [204], timeout: 5000 }),
  HEAD: () => ({ method: "head", answers: [to(303, "/y"), 200] }),
  validateStatus: () => ({ validateStatus: (status) => status === 500, answers: [500] }),
  maxContentLength: () => ({ maxContentLength: 3, answers: [JSON_BODY] }),
  "maxContentLength and a longer redirect": () => ({
    maxContentLength: 3,
    answers: [{ ...to(302, "/y"), body: "moved elsewhere" }, 200],
  }),
  maxBodyLength: () => ({ ...post("too long"), maxBodyLength: 3 }),
  "a reset": () => ({ answers: [RESET] }),
  "a body cut short": () => ({
    answers: [{ write: (res) => res.write("start", () => setTimeout(() => res.destroy(), 30)) }],
  }),
  "a timeout": () => ({ timeout: 1000, answers: [SILENCE] }),
  "a timeout within the body": () => ({ timeout: 1000, answers: [endless(200)] }),
  "a timeout within a stream": () => ({
    timeout: 1000,
    responseType: "stream",
    answers: [endless(200)],
  }),
  "an abort in flight": () => {
    const controller = new AbortController();
    return { signal: controller.signal, answers: [{ write: () => controller.abort() }] };
  },
  "a cancelToken within the body": () => {
    const { token, cancel } = axios.CancelToken.source();
    const write = (response) => response.write("start", () => setTimeout(cancel, 50, "enough"));
    return { cancelToken: token, answers: [{ write }] };
  },
  "a bad URL": () => ({ url: "http://" }),
  "no URL": () => ({ url: undefined }),
  "an ftp: URL": ({ a }) => ({ url: `ftp://${a.host}/` }),
  ...Object.fromEntries(
    [300, 301, 302, 303, 307, 308].flatMap((status) =>
      ["post", "put"].map((method) => [
        `${method} and a ${status}`,
        () => ({ ...post({ a: 1 }, to(status, "y?q#h"), to(307, "/z")), method }),
      ]),
    ),
  ),
  "FormData and a 307": () => {
    const form = new FormData();
    form.append("file", new Blob(["bytes"]), "a.txt");
    return post(form, to(307, "/y"));
  },
  "credentials within an origin": () => ({ headers: secrets, answers: [to(302, "/y"), 200] }),
  "credentials across origins and back": ({ a, b }) => ({
    headers: secrets,
    sensitiveHeaders: ["x-key"],
    params: { token: 1 },
    answers: [to(302, b.url), to(302, a.url), 200],
  }),
  auth: ({ b }) => ({
    auth: { username: "u", password: "p" },
    answers: [to(302, "/y"), to(302, b.url), 200],
  }),
  "a user in the URL": ({ a, b }) => ({
    url: `http://u:p%40@${a.host}/x`,
    answers: [to(302, "/y"), to(302, b.url), 200],
  }),
  "a redirect loop": () => ({ answers: [to(302, "/x")] }),
  "maxRedirects 0": () => ({ maxRedirects: 0, answers: [to(302, "/y"), 200] }),
  "maxRedirects 1": () => ({ maxRedirects: 1, answers: [to(302, "/y"), to(302, "/z"), 200] }),
  "a 302 with no Location": () => ({ answers: [302] }),
  "a 302 with an endless body": () => ({ answers: [endless(302, { location: "/y" }), 200] }),
  "a redirect to data:": () => ({ answers: [to(302, "data:,x")] }),
  "a redirect to nonsense": () => ({ answers: [to(302, "http://")] }),
  "download progress": ({ notes }) => ({
    onDownloadProgress: ({ loaded }) => notes.push(loaded),
    answers: [{ ...to(302, "/y"), body: "moved elsewhere" }, 200],
  }),
};

const HTTP_ONLY = {
  "decompress off": () => ({ decompress: false, answers: [encoded("gzip", gzipSync)] }),
  "a stream and two 307s": () => post(Readable.from(slowly()), to(307, "/y"), to(307, "/z")),
  "a stream and a 302": () => post(Readable.from(slowly()), to(302, "/y")),
  "form-data and a 307": () => {
    const form = new NodeFormData();
    form.append("file", Buffer.from("bytes"), "a.txt");
    return post(form, to(307, "/y"));
  },
  "upload progress and a 307": ({ notes }) => ({
    ...post("bytes", to(307, "/y")),
    onUploadProgress: ({ loaded }) => notes.push(loaded),
  }),
  "a Host header": ({ b }) => ({ headers: { Host: b.host }, answers: [to(302, "/y"), 200] }),
  "beforeRedirect, which may change the request": ({ b, notes }) => ({
    beforeRedirect(options, response, request) {
      notes.push([options.href, options.hostname, options.path, response?.statusCode, request]);
      options.headers["X-Hop"] = String(notes.length);
      options.port = b.port;
    },
    answers: [to(302, "/y"), to(301, "/z"), 200],
  }),
  "beforeRedirect, which may throw": () => ({
    beforeRedirect() {
      throw new Error("not there");
    },
    answers: [to(302, "/y"), 200],
  }),
  "a proxy in the config": ({ b, proxy: { port } }) => ({
    proxy: { protocol: "http", host: "127.0.0.1", port, auth: { username: "u", password: "p" } },
    answers: [to(302, "/y"), to(302, b.url), 200],
  }),
  "bad sensitiveHeaders": () => ({ sensitiveHeaders: "x-key" }),
};

const FETCH_ONLY = {
  "responseType formdata": () => ({
    responseType: "formdata",
    answers: [{ headers: { "content-type": "application/x-www-form-urlencoded" }, body: "a=1" }],
  }),
  "a stream and a 307": () => post(Readable.toWeb(Readable.from(slowly())), to(307, "/y")),
  "a stream and a 303": () => post(Readable.toWeb(Readable.from(slowly())), to(303, "/y")),
  "redirect: manual": () => ({ fetchOptions: { redirect: "manual" }, answers: [to(302, "/y")] }),
  "redirect: error": () => ({ fetchOptions: { redirect: "error" }, answers: [to(302, "/y")] }),
  "a status of 999": () => ({ answers: [999] }),
  "env.fetch": ({ notes }) => ({
    env: { fetch: (request, init) => notes.push(request.url) && fetch(request, init) },
  }),
};

describe.each([
  ["http", HTTP_ONLY],
  ["fetch", FETCH_ONLY],
])("the %s adapter behaves as it does bare", (adapter, own) => {
  test.concurrent.each(Object.entries({ ...BOTH, ...own }))("%s", (_name, scenario) =>
    expectSame(adapter, scenario),
  );

  test("one timeout covers two hops that would each fit in it", async () => {
    const server = await serve({ answer: [{ ...to(302, "/y"), delayMs: 400 }, { delayMs: 400 }] });
    for (const instance of [axios.create(), polite(UNBINDING).instance]) {
      server.requests.length = 0;
      await expect(instance.get(server.url, { adapter, timeout: 600 })).rejects.toThrow(
        "timeout of 600ms exceeded",
      );
    }
  });
});
