import { files } from "./console-files.js";

/** Serves the console's files in `<basePath>/console/`, and gives nothing for any other request. */
export function consoleAt(basePath: string): (request: Request) => Response | undefined {
  const folder = encodeURI(["", ...basePath.split("/").filter(Boolean), "console"].join("/"));
  return ({ method, url }) => {
    if ((method !== "GET" && method !== "HEAD") || !url.includes(folder)) return undefined;
    const { pathname } = new URL(url);
    // The page finds its files, and the agent, relative to its folder.
    if (pathname === folder) {
      return new Response(null, { status: 307, headers: { location: "console/" } });
    }
    if (!pathname.startsWith(`${folder}/`)) return undefined;
    const file = files.get(pathname.slice(folder.length + 1) || "index.html");
    return (
      file && new Response(method === "GET" ? file.body : null, { headers: { ...file.headers } })
    );
  };
}
