// Finds the real programs that tests run against, fetching them from conda-forge if need be.
// As a command, `node scripts/programs.mjs [name...]` prints their paths or fails.
import { execFile } from "node:child_process";
import { accessSync, constants, existsSync, statSync } from "node:fs";
import { mkdir, rm, writeFile } from "node:fs/promises";
import { delimiter, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

const TOOLS = fileURLToPath(new URL("../.tools", import.meta.url));
const FETCH_TIMEOUT_MS = 150_000;
const BREW_FORMULAS = { nginx: "nginx", "redis-server": "redis" };

/**
 * Resolves with the program's path, or with why it is missing and the line that installs it.
 * With YOINK_REQUIRE_PROGRAMS=1 a missing program rejects instead.
 *
 * @param {"nginx" | "redis-server"} name
 * @returns {Promise<{ path: string, missing?: undefined } | { path?: undefined, missing: string }>}
 */
export async function findProgram(name) {
  if (!Object.hasOwn(BREW_FORMULAS, name)) {
    throw new Error(`Unknown program "${name}": use ${Object.keys(BREW_FORMULAS).join(" or ")}.`);
  }
  try {
    return { path: installed(name) ?? fetched(name) ?? (await fetchProgram(name)) };
  } catch (error) {
    const missing = `${name} is missing (${error.message}). Install it: ${installLine(name)}`;
    if (process.env.YOINK_REQUIRE_PROGRAMS === "1") throw new Error(missing, { cause: error });
    return { missing };
  }
}

function installLine(name) {
  if (process.platform === "darwin") return `brew install ${BREW_FORMULAS[name]}`;
  return `sudo apt-get install ${name}`;
}

function installed(name) {
  // Debian keeps nginx in /usr/sbin, which is not on an ordinary user's PATH.
  return firstExecutable([...(process.env.PATH ?? "").split(delimiter), "/usr/sbin"], name);
}

function fetched(name) {
  const prefix = join(TOOLS, name);
  if (!existsSync(join(prefix, ".complete"))) return undefined;
  return firstExecutable([join(prefix, "sbin"), join(prefix, "bin")], name);
}

function firstExecutable(folders, name) {
  return folders
    .filter(Boolean)
    .map((folder) => join(folder, name))
    .find(isExecutable);
}

function isExecutable(path) {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

async function fetchProgram(name) {
  const micromamba = installed("micromamba");
  if (!micromamba) throw new Error("not on the PATH, and there is no micromamba to fetch it");
  const unlock = await lock();
  try {
    // Whoever held the lock may have fetched it meanwhile.
    if (!fetched(name)) await install(micromamba, name);
  } finally {
    await unlock();
  }
  const path = fetched(name);
  if (!path) throw new Error("conda-forge's package does not hold it");
  return path;
}

async function install(micromamba, name) {
  const prefix = join(TOOLS, name);
  await rm(prefix, { recursive: true, force: true });
  const where = ["--root-prefix", join(TOOLS, "mamba"), "--prefix", prefix];
  const channel = ["--override-channels", "--channel", "conda-forge"];
  await promisify(execFile)(micromamba, ["create", "--yes", ...where, ...channel, name], {
    timeout: FETCH_TIMEOUT_MS,
  }).catch((cause) => {
    throw new Error("not on the PATH, and micromamba could not fetch it", { cause });
  });
  await writeFile(join(prefix, ".complete"), "");
}

/** Test files run in separate processes, so the lock is a folder: making one is atomic. */
async function lock() {
  const folder = join(TOOLS, "fetching.lock");
  const unlock = () => rm(folder, { recursive: true, force: true });
  await mkdir(TOOLS, { recursive: true });
  for (;;) {
    try {
      await mkdir(folder);
      return unlock;
    } catch (error) {
      if (error.code !== "EEXIST") throw error;
    }
    const lockedAt = statSync(folder, { throwIfNoEntry: false })?.mtimeMs ?? Date.now();
    // No fetch lasts this long, so its owner was killed.
    if (Date.now() - lockedAt > FETCH_TIMEOUT_MS + 10_000) await unlock();
    await sleep(200);
  }
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(BREW_FORMULAS);
  for (const name of names) {
    const { path, missing } = await findProgram(name);
    if (path) console.log(path);
    else {
      console.error(missing);
      process.exitCode = 1;
    }
  }
}
