// Asks for the admin token, and keeps it only if the proxy takes it.

import {get, needsToken, setToken} from './api.js';
import {show} from './dialogs.js';
import {byId} from './dom.js';
import {visible} from './format.js';

const MOST_BYTES = 16 << 10;

const dialog = byId('token-dialog');

// Resolves to why it is not taken, or to null.
async function objectionTo(text) {
  const odd = text.match(/[^!-~]/u);
  if (odd) return `No token has “${visible(odd[0])}” in it. Was it changed in copying?`;
  if (text.length > MOST_BYTES) return 'This is too long: a token has at most 16 KiB.';
  return get('audit', {}, text).then(
      () => null, error => needsToken(error) ? 'The proxy refused this token.' : `Cannot check it: ${error.message}.`);
}

byId('token-form').onsubmit = async event => {
  event.preventDefault();
  const text = byId('token').value.trim();
  const objection = await objectionTo(text);
  if (objection) {
    byId('token-error').textContent = objection;
    byId('token').focus();
    byId('token').select();
  } else {
    setToken(text);
    dialog.close('taken');
  }
};
byId('token-cancel').onclick = () => dialog.close();

// Resolves to whether a token was taken.
export async function askForToken(purpose) {
  byId('token-purpose').textContent = `The admin token is needed to ${purpose}.`;
  byId('token-error').textContent = byId('token').value = '';
  return await show(dialog) === 'taken';
}

// Makes the call, and again once a token that it lacked has been given.
export async function withToken(purpose, call) {
  try {
    return await call();
  } catch (error) {
    if (!needsToken(error)) throw error;
    if (await askForToken(purpose)) return call();
    throw Object.assign(error, {message: 'it needs the admin token'});
  }
}
