import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { assertApprovedTurn, startScript } from "../support/mounted.ts";
import { createProject, ROOT, run } from "./project.ts";

test("an install from a git URL builds, and streams a turn with an approval", async () => {
  // Kept between runs, so that only our own crate is compiled each time.
  process.env.CARGO_TARGET_DIR = join(ROOT, "target/git-install");
  const commit = run(ROOT, "git", "rev-parse", "HEAD");
  const project = createProject(`git+${pathToFileURL(ROOT)}#${commit}`);
  await assertApprovedTurn(await startScript([process.execPath, "server.js"], project));
});
