import assert from "node:assert/strict";
import { describe, test } from "node:test";
import type { AuditFilter } from "stayline/client";
import { assertRefused, type Json, STAFF, startApp, until } from "../support/app.ts";
import { onlyOnWorkerd } from "../support/hosts.ts";
import { setting } from "../support/setting.ts";
import { clientOf, collect } from "../support/typed.ts";

const app = await startApp();

describe("the audit", async () => {
  const { id, staff, operator, customer } = app.tenant();
  const [ann, bob] = [customer(STAFF, [], "ann"), customer(false, [], "=bob")];
  const { audit } = clientOf(operator);
  const FORMULA = '=HYPERLINK("x");@SUM(1)\r\n-2, "é"';
  for (const [order, who, approved] of [
    ["A-1001", staff, true],
    ["A-1002", app.person(id, "sue", ["staff"]), false],
  ] as const) {
    const { taskId } = await ann.call("refund", { order, cents: 4711 });
    await who.decide(await who.item(), approved, approved ? undefined : FORMULA);
    await ann.owner.reaches(taskId, "completed");
  }
  await bob.call("refund", { order: "50%_off", cents: 1 });
  await bob.call("note", { text: "See a-1001" });
  const all = await until(async () => {
    const rows = await operator.list("/audit");
    return rows.filter(({ outcome }) => outcome === "confirmed").length === 3 && rows;
  });
  const [note, sale, denied, paid] = all;

  test("is filtered, and searched in its arguments' values", async () => {
    const day = new Date(paid.requestedAt).toISOString().slice(0, 10);
    for (const [filter, rows] of [
      [{ tool: "note" }, [note]],
      [{ requestedBy: "ann" }, [denied, paid]],
      [{ approver: "sam" }, [paid]],
      [{ approver: "sue" }, [denied]],
      [{ subject: " A-1001 " }, [paid]],
      [{ outcome: "confirmed" }, [note, sale, paid]],
      [{ outcome: "confirmed", tool: "refund", requestedBy: "=bob" }, [sale]],
      [{ search: "A-1001" }, [note, paid]],
      [{ search: "4711" }, [denied, paid]],
      [{ search: "%_" }, [sale]],
      [{ search: "cents" }, []],
      [{ search: "' OR 1 --" }, []],
      [{ from: denied.requestedAt, to: new Date(sale.requestedAt).toISOString() }, [sale, denied]],
      [{ from: day }, all],
      [{ to: "2020-01-01" }, []],
    ] satisfies [AuditFilter, unknown][]) {
      assert.deepEqual(
        await collect(audit.where(filter).all({ limit: 1 })),
        rows,
        JSON.stringify(filter),
      );
    }
    for (const name of ["outcome", "from", "to", "format"]) {
      assertRefused(await operator.get(`/audit?${name}=soon`), 400, new RegExp(`^${name} must`));
    }
  });

  test("exports CSV in which no cell is a formula", async () => {
    const file = await audit.where({ tool: "refund" }).csv();
    assert.deepEqual([...new Uint8Array(await file.arrayBuffer()).slice(0, 3)], [0xef, 0xbb, 0xbf]);
    const [header, ...rest] = (await file.text()).replace(/^\ufeff/, "").split("\r\n");
    const columns = header.split(",");
    const cells = [...rest.join("\r\n").matchAll(/"((?:[^"]|"")*)"/g)].map(([, it]) =>
      it.replaceAll('""', '"'),
    );
    const column = (name: string) => cells.filter((_, at) => columns[at % columns.length] === name);
    assert.deepEqual(column("id"), [sale.id, denied.id, paid.id]);
    assert.deepEqual(column("requestedBy"), ["'=bob", "ann", "ann"]);
    assert.deepEqual(column("approvedBy"), ["", "", "sam"]);
    assert.deepEqual(column("reason"), ["", `'=HYPERLINK("x");'@SUM(1)\r\n'-2, "é"`, ""]);
    assert.deepEqual(JSON.parse(column("toolArgs")[0]), sale.toolArgs);
    assertRefused(await staff.get("/audit?format=csv"), 403);
  });
});

test("auditMs expires settled rows, and keeps what is open or unknown", async () => {
  const app = await startApp({ limits: { auditMs: 500 } });
  const { operator, customer } = app.tenant();
  const lost = customer();
  lost.act = () => ({ crash: "lost" });
  await lost.call("pay", { cents: 1 });
  await customer(STAFF).call("pay", { cents: 2 });
  await customer().call("pay", { cents: 3 });
  await operator.audited("confirmed");
  assert.deepEqual(
    (await operator.listed("/audit", 2)).map(({ outcome }) => outcome),
    ["awaiting_approval", "unknown"],
  );
});

test(
  "a page reads as many rows in a large audit as in a small one",
  onlyOnWorkerd("only workerd counts rows"),
  async (t) => {
    const app = await startApp({ tap: true });
    const { id, staff, operator, customer } = app.tenant();
    const [name, reports] = [`tenant:${id}`, [] as Json[]];
    app.hooks.directory = ({ call }) => reports.push(...(JSON.parse(call).Reports ?? []));
    const { taskId } = await customer(STAFF, [], "ann").call("refund", { order: "A1", cents: 1 });
    await staff.decide(await staff.item(), true);
    await operator.audited("confirmed");
    const [template, key] = [JSON.stringify(reports.at(-1)), taskId.split("_")[1]];

    // Sixty rows match, and every row that is added later is newer.
    let size = 0;
    function next(): string {
      const report = JSON.parse(
        template.replaceAll(key, key.slice(0, -8) + `${size}`.padStart(8, "0")),
      );
      report.created_at = report.audit.requestedAt = 1000 + size;
      const text = JSON.stringify(report);
      return size++ < 60
        ? text
        : text.replace(/"(ann|sam|A1|refund)"/g, '"other"').replaceAll('"confirmed"', '"failed"');
    }
    async function costsAt(rows: number) {
      while (size < rows) {
        await app.backstage("replay", name, [`{"Reports":[${Array.from({ length: 500 }, next)}]}`]);
      }
      const costs: Record<string, number> = {};
      for (const query of [
        "tool=refund",
        "requestedBy=ann",
        "approver=sam",
        "subject=A1",
        "outcome=confirmed",
        "to=1059",
        "search=nowhere",
      ]) {
        // The first use of a filter builds its index.
        const path = `/audit?${query}`;
        assert.equal(
          (await operator.get(path)).body.items.length,
          query.includes("search") ? 0 : 50,
        );
        const [before, began] = [
          await app.backstage("rowsRead", "Directory", name),
          performance.now(),
        ];
        await operator.get(path);
        const ms = Math.round(performance.now() - began);
        costs[query] = (await app.backstage("rowsRead", "Directory", name)) - before;
        t.diagnostic(`${rows} rows, ${query}: ${costs[query]} read in ${ms} ms`);
      }
      return costs;
    }
    const small = await costsAt(1000);
    assert.deepEqual(await costsAt(setting("AUDIT_ROWS", 5000)), small);
  },
);
