// Where a host keeps its objects: a SQLite file for each, and one for all their alarms.

import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { report } from "../shared/report.ts";
import { Alarms } from "./alarms.ts";
import { Files, makeFolder } from "./files.ts";
import { type Disk, KINDS, type Kind } from "./objects.ts";

const SCRUB_EVERY_MS = 250;

export class Folder implements Disk {
  readonly files: Files = new Files();
  readonly alarms: Alarms;
  readonly #path: string;
  readonly #scrubber: NodeJS.Timeout;

  constructor(path: string) {
    this.#path = path;
    for (const kind of KINDS) makeFolder(join(path, kind));
    const crashed = existsSync(join(path, "alarms.sqlite-wal"));
    this.alarms = new Alarms(join(path, "alarms.sqlite"));
    if (crashed) for (const kind of KINDS) this.files.recover(join(path, kind));
    this.#scrubber = setInterval(() => {
      this.files.scrub("due").catch((error) => report("scrub.failed", error));
    }, SCRUB_EVERY_MS);
  }

  pathOf(kind: Kind, name: string): string {
    return join(this.#path, kind, `${createHash("sha256").update(name).digest("hex")}.sqlite`);
  }

  /** Call it once the objects are closed. */
  close(): void {
    clearInterval(this.#scrubber);
    this.alarms.close();
  }
}
