// Builds the console for both hosts: `dist/www` for Workers' static assets, and one module for the
// Node host, which a bundler can carry along where it would leave a folder behind.

import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, extname, join } from "node:path";
import { defineConfig, type Plugin } from "vite";

const DIST = join(import.meta.dirname, "../dist");
const OUT = join(DIST, "www/console");

const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  // `blob:` is for the thumbnail of a file that is not sent yet.
  "img-src 'self' blob:",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "require-trusted-types-for 'script'",
  "trusted-types 'none'",
].join("; ");

const HEADERS = {
  "content-security-policy": `${POLICY}; frame-ancestors 'none'`,
  "cross-origin-opener-policy": "same-origin",
  "referrer-policy": "same-origin",
  "x-content-type-options": "nosniff",
};

/** The name of a file in `assets` holds a hash of its contents. */
const FOR_EVER = "public, max-age=31536000, immutable";

const TYPES: Record<string, string> = {
  ".css": "text/css",
  ".html": "text/html",
  ".js": "text/javascript",
  ".md": "text/markdown",
  ".svg": "image/svg+xml",
};

function write(path: string, text: string): void {
  mkdirSync(dirname(join(DIST, path)), { recursive: true });
  writeFileSync(join(DIST, path), text);
}

function workersRules(): string {
  const common = Object.entries(HEADERS).map(([name, value]) => `  ${name}: ${value}\n`);
  return `/console/*\n${common.join("")}/console/assets/*\n  cache-control: ${FOR_EVER}\n`;
}

function nodeModule(names: string[]): string {
  const files = names.map((name) => {
    const headers = {
      ...HEADERS,
      "content-type": `${TYPES[extname(name)]}; charset=utf-8`,
      "cache-control": name.startsWith("assets/") ? FOR_EVER : "no-cache",
    };
    return [name, { headers, body: readFileSync(join(OUT, name), "utf8") }];
  });
  return `export const files = new Map(${JSON.stringify(files)});\n`;
}

const hosts: Plugin = {
  name: "hosts",
  // For a copy of the files that is served without our headers.
  transformIndexHtml: () => [
    { tag: "meta", attrs: { "http-equiv": "Content-Security-Policy", content: POLICY } },
  ],
  writeBundle(_, bundle) {
    write("www/_headers", workersRules());
    write("node/console-files.js", nodeModule(Object.keys(bundle)));
  },
};

export default defineConfig({
  base: "./",
  logLevel: "warn",
  plugins: [hosts],
  build: {
    outDir: OUT,
    emptyOutDir: true,
    assetsInlineLimit: 0,
    modulePreload: false,
    license: { fileName: "licenses.md" },
  },
});
