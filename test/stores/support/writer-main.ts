// Stores visits and pauses without end, and prints each one once it has been acknowledged.
import { writeSync } from "node:fs";
import { createEngine } from "@yoink/core";
import { sqliteStore } from "@yoink/sqlite";

const [path, name] = process.argv.slice(2);
const engine = createEngine({
  store: sqliteStore({ path }),
  policies: [{ kind: "recrawl", params: { scope: "global" } }],
});

async function write() {
  for (let count = 0; ; count++) {
    const url = `https://${name}-${count}.test/`;
    const isPause = count % 2 === 1;
    const permit = await engine.admit({ url });
    await permit.release(
      isPause ? { status: 429, headers: { "retry-after": "3600" } } : { status: 200 },
    );
    writeSync(1, `${url} ${isPause ? "pause" : "recrawl"}\n`);
  }
}
void write();
