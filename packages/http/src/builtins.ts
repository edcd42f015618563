interface Builtins {
  async_hooks: typeof import("node:async_hooks");
  stream: typeof import("node:stream");
  zlib: typeof import("node:zlib");
}

/** One of Node's own modules where the runtime has it. An import would break browser bundles. */
export function builtin<Name extends keyof Builtins>(name: Name): Builtins[Name] | undefined {
  return globalThis.process?.getBuiltinModule?.(name) as Builtins[Name] | undefined;
}
