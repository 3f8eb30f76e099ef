// Calls to the admin port.

import {hexOf} from './format.js';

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

async function call(method, path, secret) {
  const headers = secret ? {Authorization: `Bearer ${secret}`} : {};
  let response, text;
  try {
    // @ts-ignore: Debian's TypeScript is older than AbortSignal.timeout.
    response = await fetch(path, {method, headers, signal: AbortSignal.timeout(PATIENCE_MS)});
    text = await response.text();
  } catch {
    throw new CallError(0, 'the proxy did not answer');
  }
  if (response.ok) return text;
  // The proxy's own errors are plain text. Those of its HTTP library, or of a gateway in front, are pages.
  const isPlain = response.headers.get('Content-Type')?.startsWith('text/plain');
  throw new CallError(response.status, isPlain ? text.trim() : `HTTP ${response.status} ${response.statusText}`.trim());
}

const encode = value => typeof value === 'string' ? encodeURIComponent(value) : hexOf(value, '%');

// Each parameter is a text or an array of bytes.
export async function get(route, parameters = {}, secret = token) {
  const given = Object.entries(parameters).filter(([, value]) => value !== '');
  const query = given.map(([name, value]) => `${name}=${encode(value)}`).join('&');
  return JSON.parse(await call('GET', query ? `${route}?${query}` : route, secret));
}

export const post = (...segments) => call('POST', segments.map(encodeURIComponent).join('/'), token);
