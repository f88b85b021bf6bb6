// Calls to the API. Paths are relative, so the page also works under a proxy's prefix.

const KEY = "belfry-api-key";
const TIMEOUT_MS = 60000;

export class Refusal extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

export const hasKey = () => sessionStorage.getItem(KEY) !== null;
export const forgetKey = () => sessionStorage.removeItem(KEY);

// A header holds bytes, so the key is kept as its UTF-8.
export const setKey = (key) =>
  sessionStorage.setItem(KEY, String.fromCharCode(...new TextEncoder().encode(key.trim())));

async function call(method, path, query, body) {
  const parameters = Object.entries(query)
    .filter(([, value]) => value)
    .map(([name, value]) => `${name}=${encodeURIComponent(value)}`);
  const reply = await fetch([`v1/${path}`, parameters.join("&")].filter(Boolean).join("?"), {
    method,
    headers: hasKey() ? { Authorization: `Bearer ${sessionStorage.getItem(KEY)}` } : {},
    body: body && JSON.stringify(body),
    signal: AbortSignal.timeout(TIMEOUT_MS),
  }).catch(() => {
    throw new Refusal(0, "belfry-api does not answer");
  });
  const content = await reply.json().catch(() => null);
  if (reply.ok && content) return content;
  throw new Refusal(reply.status, content?.detail ?? `the answer was ${reply.status}`);
}

export const get = (path, query = {}) => call("GET", path, query);
export const post = (path, query, body) => call("POST", path, query, body);
