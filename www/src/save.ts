/** Has the browser download `href`, under its own name unless one is given. */
export function save(href: string, download = ""): void {
  Object.assign(document.createElement("a"), { href, download }).click();
}
