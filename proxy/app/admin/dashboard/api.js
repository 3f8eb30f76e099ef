// Calls to the admin port.

const PATIENCE_MS = 15000;

let token = '';

// `status` is 0 if there was no answer, so that the outcome is not known.
export class CallError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const needsToken = error => error.status === 401;

export function setToken(text) {
  token = text;
}

// A header holds bytes, and fetch refuses a wider character.
const asBytes = text => String.fromCharCode(...new TextEncoder().encode(text));

async function call(method, path, secret) {
  const headers = secret ? {Authorization: `Bearer ${asBytes(secret)}`} : {};
  let response, text;
  try {
    // @ts-ignore: Debian's TypeScript is older than AbortSignal.timeout.
    response = await fetch(path, {method, headers, signal: AbortSignal.timeout(PATIENCE_MS)});
    text = await response.text();
  } catch {
    throw new CallError(0, 'the proxy did not answer');
  }
  if (!response.ok) throw new CallError(response.status, text.trim());
  return text;
}

export async function get(route, parameters = {}, secret = token) {
  const given = Object.entries(parameters).filter(([, value]) => value !== '');
  const query = given.map(([name, value]) => `${name}=${encodeURIComponent(value)}`).join('&');
  return JSON.parse(await call('GET', query ? `${route}?${query}` : route, secret));
}

export const post = (...segments) => call('POST', segments.map(encodeURIComponent).join('/'), token);
