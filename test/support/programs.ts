import { findProgram } from "../../scripts/programs.mjs";

export interface Program {
  /** Undefined when it is missing. */
  path: string | undefined;
  /** A suite's title, which names the install line when the suite has to skip. */
  title(text: string): string;
}

/**
 * For the top of a test file:
 *
 *     const redis = await program("redis-server");
 *     describe.skipIf(!redis.path)(redis.title("the Redis store"), () => {});
 */
export async function program(name: "nginx" | "redis-server"): Promise<Program> {
  const { path, missing } = await findProgram(name);
  return {
    path,
    title(text) {
      if (path) return text;
      // Reporters hide the names of skipped tests by default.
      process.stderr.write(`Skipping "${text}": ${missing}\n`);
      return `${text} [skipped: ${missing}]`;
    },
  };
}
