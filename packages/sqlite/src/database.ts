import { accessSync, constants, mkdirSync, statSync } from "node:fs";
import { dirname } from "node:path";
import Database from "libsql";
import { fault, PROBLEMS } from "./errors.js";

export type Connection = Database.Database;

const FORMAT = 1;
/** "yoin" in ASCII. */
const APPLICATION_ID = 0x796f696e;
const SMALLEST_PAGE_BYTES = 512;

const SCHEMA = `
  CREATE TABLE records (
    space TEXT NOT NULL,
    key TEXT NOT NULL,
    value TEXT,
    expires_at REAL NOT NULL,
    PRIMARY KEY (space, key)
  ) WITHOUT ROWID;
  CREATE INDEX records_by_expiry ON records (expires_at);
  CREATE TABLE clock (seen_at REAL NOT NULL, offset_ms REAL NOT NULL);
  INSERT INTO clock VALUES (0, 0);
  PRAGMA application_id = ${APPLICATION_ID};
  PRAGMA user_version = ${FORMAT};
`;

export function openFile(path: string): Connection {
  checkFile(path);
  return new Database(path);
}

/** Writes nothing to a file that is not empty or already ours. Harmless when repeated. */
export function setUp(db: Connection, path: string): void {
  const isBlank = checkContents(db, path);
  // A commit then survives the death of its process without waiting for the disk.
  db.exec("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL");
  inTransaction(db, () => {
    // Another process may have been first.
    if (isBlank && checkContents(db, path)) db.exec(SCHEMA);
  });
}

/** Takes the write lock first, and throws at once if someone else has it. */
export function inTransaction<Result>(db: Connection, work: () => Result): Result {
  db.exec("BEGIN IMMEDIATE");
  try {
    const result = work();
    db.exec("COMMIT");
    return result;
  } catch (error) {
    if (db.inTransaction) db.exec("ROLLBACK");
    throw error;
  }
}

export function checkFormat(format: number, path: string): void {
  if (format === FORMAT) return;
  if (format < FORMAT) throw fault(path, PROBLEMS.corrupt);
  throw fault(
    path,
    `has format ${format}, from a newer yoink, and this one reads format ${FORMAT}. Upgrade yoink, or choose another path.`,
  );
}

// Never opens the file: closing any descriptor of it would drop this process's SQLite locks.
function checkFile(path: string): void {
  mkdirSync(dirname(path), { recursive: true });
  accessSync(dirname(path), constants.W_OK);
  const stats = statSync(path, { throwIfNoEntry: false });
  if (stats === undefined) return;
  if (!stats.isFile()) throw fault(path, "is not a file. Give the path of a database file.");
  // SQLite would take a file of one byte for an empty one, and overwrite it.
  if (stats.size > 0 && stats.size < SMALLEST_PAGE_BYTES) throw fault(path, PROBLEMS.corrupt);
  accessSync(path, constants.W_OK);
}

/** Returns whether the database is blank, and throws unless it is that or ours. */
function checkContents(db: Connection, path: string): boolean {
  const [id, format, tables] = db
    .prepare(
      `SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)
       FROM pragma_application_id, pragma_user_version`,
    )
    .raw()
    .get() as [number, number, number];
  if (id === 0 && format === 0 && tables === 0) return true;
  if (id !== APPLICATION_ID) throw fault(path, PROBLEMS.foreign);
  checkFormat(format, path);
  return false;
}
