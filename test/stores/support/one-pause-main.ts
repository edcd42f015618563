// Neither waits for its write nor closes anything.
import { createEngine } from "@yoink/core";
import { sqliteStore } from "@yoink/sqlite";

void createEngine({ store: sqliteStore() }).pause("a.test", "1h");
