import { existsSync, readFileSync } from "node:fs";

// These cases carry other projects' licences, so they live beside the repository, not in it.
const FOLDER = new URL("../../../shared/data/", import.meta.url);

export function hasOutsideData(name: string): boolean {
  return existsSync(new URL(name, FOLDER));
}

export function readOutsideData(name: string): Buffer {
  return readFileSync(new URL(name, FOLDER));
}

export function readOutsideCases(name: string) {
  return JSON.parse(readOutsideData(name).toString());
}
