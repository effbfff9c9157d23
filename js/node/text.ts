// Text as it is stored. Deno and older Nodes cut a string at a NUL, and Bun takes a leading U+FEFF
// or U+FFFE for a byte-order mark. Either would make two callers' ids the same.
//
// Each of those becomes a neighbouring character and a digit, as does the neighbour, so stored text
// still sorts the same.

const ESCAPES = new Map([
  ["\x00", "\x010"],
  ["\x01", "\x011"],
  ["\ufefe", "\ufefe0"],
  ["\ufeff", "\ufefe1"],
  ["\ufffd", "\ufffd0"],
  ["\ufffe", "\ufffd1"],
]);

function replacer(table: Map<string, string>): (text: string) => string {
  const pattern = new RegExp([...table.keys()].join("|"), "g");
  return (text) => text.replace(pattern, (found) => table.get(found) ?? found);
}

export const toStored = replacer(ESCAPES);
export const fromStored = replacer(new Map([...ESCAPES].map(([plain, stored]) => [stored, plain])));
