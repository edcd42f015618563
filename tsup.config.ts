import { readFileSync } from "node:fs";
import { defineConfig, type Options } from "tsup";

// Builds the package in the current folder: a workspace, or the root, which bundles them all.
// The manifest's `exports` and `bin` are the one list of what gets built.

const manifest = JSON.parse(readFileSync("package.json", "utf8"));
const isRoot = manifest.name === "yoink";

function sourceOf(output: string): string {
  if (!isRoot) return `src/${output}.ts`;
  const [workspace, file = "index"] = output.split("/");
  return `packages/${workspace}/src/${file}.ts`;
}

function entriesFor(files: string[]): Record<string, string> {
  const outputs = files.map((file) => file.replace(/^(\.\/)?dist\/|\.js$/g, ""));
  return Object.fromEntries(outputs.map((output) => [output, sourceOf(output)]));
}

const exported = Object.values<{ import?: string }>(manifest.exports ?? {});
const libraries = entriesFor(exported.flatMap((target) => target.import ?? []));
const commands = entriesFor(Object.values(manifest.bin ?? {}));

const common: Options = {
  tsconfig: isRoot ? "tsconfig.json" : "../../tsconfig.json",
  target: "node20",
  // Entries share chunks, so that a process has one scheduler class and one error class per format.
  splitting: true,
  // Also makes rollup write the CommonJS build, where sucrase would slow every `?.` down.
  treeshake: true,
  removeNodeProtocol: false,
  silent: true,
  ...(isRoot ? { noExternal: [/^@yoink\//] } : { external: [/^@yoink\//] }),
  // tsup would follow the tsconfig's paths into a sibling's source.
  esbuildOptions(options) {
    if (!isRoot) options.packages = "external";
    if (!isRoot) options.tsconfig = undefined;
    if (!isRoot) options.tsconfigRaw = { compilerOptions: { useDefineForClassFields: true } };
  },
};

export default defineConfig(
  [
    { ...common, entry: libraries, format: ["esm", "cjs"], dts: true } satisfies Options,
    { ...common, entry: commands, format: "esm" } satisfies Options,
  ].filter(({ entry }) => Object.keys(entry).length > 0),
);
