// Crawls a folder of real documentation behind nginx's limit_req, and compares with wget.
//
//   npm run test:crawl -- FOLDER [COMMAND...]
//
// COMMAND is an installed yoink. Without it, the sources are run.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { text } from "node:stream/consumers";
import { hasWget, pagesByWget, seenByNginx } from "./compare.js";
import { BIN, linesIn } from "./support.js";

const [folder, ...command] = process.argv.slice(2);
if (!folder || !existsSync(`${folder}/index.html`) || !hasWget) {
  console.error("This needs wget, nginx and a folder with an index.html. On Debian:");
  console.error("  apt-get install wget nginx git-doc");
  console.error("  npm run test:crawl -- /usr/share/doc/git-doc");
  process.exit(2);
}
const [program, ...args] =
  command.length > 0 ? command : [process.execPath, "--import", "tsx", BIN];

const expected = await pagesByWget(folder);
const { result, pages, requests, throttled, seconds } = await seenByNginx(
  folder,
  5,
  async (url) => {
    const flags = ["--rate-limit", "5.0", "--request-delay", "0.5"];
    const child = spawn(program, [...args, "crawl", url, ...flags], {
      stdio: ["ignore", "pipe", "inherit"],
    });
    const [stdout, [code]] = await Promise.all([text(child.stdout), once(child, "exit")]);
    return { code, lines: linesIn(stdout) };
  },
);

const missing = expected.filter((page) => !pages.includes(page));
const extra = pages.filter((page, index) => !expected.includes(page) || pages[index - 1] === page);
const reported = result.lines.filter(({ status }) => status === 200).length;
console.log(`wget: ${expected.length} pages. yoink: ${pages.length} pages, ${reported} reported.`);
console.log(`nginx: ${requests} requests in ${seconds.toFixed(1)} s, ${throttled} answered 429.`);
for (const page of missing) console.log(`missing: ${page}`);
for (const page of extra) console.log(`extra or repeated: ${page}`);

const faults = missing.length + extra.length + throttled + Math.abs(pages.length - reported);
process.exitCode = faults === 0 && pages.length > 0 && result.code === 0 ? 0 : 1;
