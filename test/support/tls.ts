import { execFileSync, spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

export interface Certificates {
  /** The private authority's certificate, which clients must be told to trust. */
  ca: string;
  key: string;
  /** For `localhost` and 127.0.0.1. */
  cert: string;
}

const CONFIG = `
[req]
distinguished_name = name
[name]
[authority]
basicConstraints = critical, CA:true
keyUsage = keyCertSign
[server]
subjectAltName = DNS:localhost, IP:127.0.0.1
extendedKeyUsage = serverAuth
`;

const COMMANDS = [
  "ecparam -name prime256v1 -genkey -noout -out ca.key",
  "req -config config -x509 -new -sha256 -key ca.key -subj /CN=test-ca -days 2 -extensions authority -out ca",
  "ecparam -name prime256v1 -genkey -noout -out key",
  "req -config config -new -sha256 -key key -subj /CN=localhost -out request",
  "x509 -req -sha256 -in request -CA ca -CAkey ca.key -set_serial 2 -days 2 -extfile config -extensions server -out cert",
];

let made: Certificates | undefined;

/** A private authority and a server certificate signed by it, made once per process by openssl. */
export function certificates(): Certificates {
  if (made) return made;
  const cwd = mkdtempSync(join(tmpdir(), "yoink-tls-"));
  try {
    writeFileSync(join(cwd, "config"), CONFIG);
    for (const line of COMMANDS) execFileSync("openssl", line.split(" "), { cwd, stdio: "pipe" });
    const read = (name: string) => readFileSync(join(cwd, name), "utf8");
    made = { ca: read("ca"), key: read("key"), cert: read("cert") };
    return made;
  } finally {
    rmSync(cwd, { recursive: true, force: true });
  }
}

/** Whether TLS tests should skip. Where programs are required they run, and fail. */
export function lacksOpenssl(): boolean {
  return process.env.YOINK_REQUIRE_PROGRAMS !== "1" && !!spawnSync("openssl", ["version"]).error;
}
