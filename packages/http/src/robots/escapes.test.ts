import fc from "fast-check";
import { expect, test } from "vitest";
import { canonicalPath, plainPathOf } from "./escapes.js";

const ORIGIN = "https://shop.test";

test("a plain path is the canonical one", () => {
  const pieces = fc.array(fc.constantFrom(..."ab/?#*$%'é .=&~@:", "%41", "%2f"), { maxLength: 6 });
  fc.assert(
    fc.property(pieces, (path) => {
      const url = new URL(`${ORIGIN}/${path.join("")}`);
      expect([undefined, canonicalPath(url)]).toContain(plainPathOf(url.href, ORIGIN));
    }),
    { numRuns: 2_000, seed: 1 },
  );
  expect(plainPathOf(`${ORIGIN}/a/b?c=d`, ORIGIN)).toBe("/a/b?c=d");
});

test.each(["https://shop.test:8443/a", "https://shop.test.evil/a", "https://chop.test/a"])(
  "%s has no plain path at another origin",
  (href) => expect(plainPathOf(href, ORIGIN)).toBeUndefined(),
);
