// Asks for the admin token, and keeps it only if the proxy takes it.

import {get, needsToken, setToken} from './api.js';
import {byId} from './dom.js';
import {visible} from './format.js';

const dialog = byId('token-dialog');

function whyRefused(text) {
  const odd = text.match(/[^!-~]/u);
  const hint = odd ? ` It has “${visible(odd[0])}” in it. Was it changed in copying?` : '';
  return `The proxy refused this token.${hint}`;
}

byId('token-form').onsubmit = async event => {
  event.preventDefault();
  const text = byId('token').value.trim();
  try {
    await get('audit', {}, text);
    setToken(text);
    dialog.close('taken');
  } catch (error) {
    byId('token-error').textContent = needsToken(error) ? whyRefused(text) : `Cannot check it: ${error.message}.`;
    byId('token').focus();
    byId('token').select();
  }
};
byId('token-cancel').onclick = () => dialog.close();

// Resolves to whether a token was taken.
export function askForToken(purpose) {
  byId('token-purpose').textContent = `The admin token is needed to ${purpose}.`;
  byId('token-error').textContent = byId('token').value = dialog.returnValue = '';
  dialog.showModal();
  return new Promise(resolve => {
    dialog.addEventListener('close', () => resolve(dialog.returnValue === 'taken'), {once: true});
  });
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
