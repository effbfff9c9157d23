/** The `init` that the client gives to `fetch`. */
export interface ProgressInit extends RequestInit {
  /** Present on an upload. Takes the bytes sent so far. */
  onUploadProgress?(sent: number): void;
}

/**
 * The global `fetch`, but an upload in a browser goes by `XMLHttpRequest`, which reports progress.
 * It is the client's default. Call it from a `fetch` of your own to keep the progress.
 */
export function fetchWithProgress(url: string, init: ProgressInit): Promise<Response> {
  const { method = "GET", headers, body, signal, credentials, onUploadProgress } = init;
  // XMLHttpRequest cannot withhold cookies from its own origin.
  if (!onUploadProgress || typeof XMLHttpRequest === "undefined" || credentials === "omit") {
    return fetch(url, init);
  }
  const request = new XMLHttpRequest();
  const abort = (): void => request.abort();
  return new Promise<void>((resolve, reject) => {
    signal?.throwIfAborted();
    signal?.addEventListener("abort", abort);
    request.open(method, url);
    request.withCredentials = credentials === "include";
    for (const [name, value] of new Headers(headers)) request.setRequestHeader(name, value);
    request.upload.onloadstart = request.upload.onprogress = (it) => onUploadProgress(it.loaded);
    request.onload = () => resolve();
    request.onerror = () => reject(new TypeError("the upload failed"));
    request.onabort = () => reject(signal?.reason);
    request.send(body as XMLHttpRequestBodyInit);
  })
    .then(() => responseOf(request))
    .finally(() => signal?.removeEventListener("abort", abort));
}

function responseOf(request: XMLHttpRequest): Response {
  const lines = request.getAllResponseHeaders().matchAll(/^(.+?): (.*)$/gm);
  const headers = [...lines].map(([, name = "", value = ""]): [string, string] => [name, value]);
  return new Response(request.responseText || null, { status: request.status, headers });
}
