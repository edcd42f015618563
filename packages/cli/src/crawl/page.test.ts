import { expect, test } from "vitest";
import { decodePage, isHtml, parsePage } from "./page.js";

const parse = (html) => parsePage(html, new URL("https://a.test/docs/page?x=1"));
const latin1 = (text) => Buffer.from(text, "latin1");

test.each([
  ["the header", latin1("\xcf\xf0\xe8"), 'text/html; Charset="windows-1251"', "При"],
  ["a meta tag", latin1("<meta charset=shift_jis>\x93\xfa"), "text/html", "日"],
  ["the header over a meta tag", Buffer.from("<meta charset=koi8-r>é"), "a/b;charset=utf-8", "é"],
  ["a BOM over the header", Buffer.from("\uFEFFé", "utf16le"), "a/b;charset=utf-8", "é"],
  ["an unknown label", Buffer.from("é and more"), "text/html;charset=nonsense", "é"],
  ["nothing, as UTF-8", Buffer.from("é€").subarray(0, -1), null, "é"],
  ["nothing, and not UTF-8", latin1("\x80 caf\xe9 and more"), null, "€ café"],
])("the character set comes from %s", (_name, bytes, contentType, text) => {
  expect(decodePage(bytes, contentType)).toContain(text);
});

test.each([
  ['<A HREF=" b?c=1&amp;d=2#e ">', ["https://a.test/docs/b?c=1&d=2"]],
  ['<a href="b"><base href="/one/"><base href="/two/">', ["https://a.test/one/b"]],
  ['<base target="_top"><base href="http://["><area href="b">', ["https://a.test/docs/b"]],
  ['<a href="//me:pw@b.test">', ["https://b.test/"]],
  ['<a href="javascript:x()"><a href="http://"><a name="x"><link href="a.css">', []],
  ['<!-- <a href="a"> --><script>"<a href=b>"</script><textarea><a href=c></textarea>', []],
])("the links of %s", (html, links) => {
  expect(parse(html).links.map(String)).toEqual(links);
});

test.each([
  ["<svg><title>Icon</title></svg><svg/><title>Page</title><title>Again</title>", "Page"],
  ["<title>a <b> &lt; c</title>", "a <b> < c"],
  ["<h1>None</h1>", null],
])("the title of %s", (html, title) => {
  expect(parse(html).title).toBe(title);
});

test("a page of unclosed tags is read to its end", () => {
  expect(parse(`${"<div>".repeat(400_000)}<a href="b">`).links).toHaveLength(1);
});

test("only pages are HTML", () => {
  const types = ["TEXT/HTML; charset=x", "application/xhtml+xml", null, "text/html5", "image/png"];
  expect(types.map(isHtml)).toEqual([true, true, true, false, false]);
});
