import { mkdir, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { program } from "../support/programs.js";
import { hasWget, pagesByWget, seenByNginx } from "./compare.js";
import { run, tempFile } from "./support.js";

const nginx = await program("nginx");
const CHAPTERS = [1, 2, 3, 4];
const anchors = (hrefs) => hrefs.map((href) => `<a href="${href}">link</a>`).join("\n");

async function generateSite(t) {
  const index = anchors([...CHAPTERS.map((n) => `part ${n}/`), "broken.html", "private.html"]);
  const root = dirname(await tempFile(t, "index.html", `<link href="style.css">${index}`));
  const files = {
    "robots.txt": "User-agent: *\nDisallow: /private",
    "private.html": "",
    "style.css": "",
  };
  for (const n of CHAPTERS) {
    await mkdir(join(root, `part ${n}`));
    files[`part ${n}/index.html`] = anchors(["../", "a.html#top", "a.html#end", "b.html"]);
    files[`part ${n}/a.html`] = `<base href="/">${anchors([`notes-${n}.txt`])}`;
    files[`part ${n}/b.html`] = anchors([`../part%20${(n % 4) + 1}/a.html`, "mailto:a@b.test"]);
    files[`notes-${n}.txt`] = anchors(["/style.css"]);
  }
  await Promise.all(Object.entries(files).map(([name, body]) => writeFile(join(root, name), body)));
  return root;
}

describe.skipIf(!nginx.path)(nginx.title("a site behind nginx at 5 a second"), () => {
  test("is crawled with no 429, to the same pages as wget finds", async (t) => {
    t.skip(!hasWget, "wget is not installed");
    const root = await generateSite(t);

    const { result, pages, throttled } = await seenByNginx(root, 5, (url) =>
      run(["crawl", url, "--rate-limit", "5.0", "--request-delay", "0.5"]),
    );

    expect(pages).toEqual(await pagesByWget(root));
    expect([pages.length, throttled, result.code]).toEqual([17, 0, 0]);
    const sent = result.lines.filter(({ attempts }) => attempts > 0);
    expect(Math.min(...sent.map(({ waitedMs }) => waitedMs))).toBeGreaterThanOrEqual(499);
  });
});
