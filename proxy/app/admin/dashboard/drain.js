// Drains and undrains a backend: asks first, and keeps the outcome for its row.

import {post} from './api.js';
import {show} from './dialogs.js';
import {byId} from './dom.js';
import {percent} from './format.js';
import {withToken} from './token.js';

const SHOWN_MS = 20000;
const DRAIN = {route: 'drain', verb: 'Drain', doing: 'Draining…', done: 'Drained'};
const UNDRAIN = {route: 'undrain', verb: 'Undrain', doing: 'Undraining…', done: 'Undrained'};

const dialog = byId('confirm-dialog');
const outcomes = new Map();

export const actionFor = backend => backend.state === 'drained' ? UNDRAIN : DRAIN;

async function confirmed(backend, action) {
  byId('confirm-title').textContent = `${action.verb} ${backend.name}?`;
  byId('confirm-text').textContent = `${backend.address}, in pool ${backend.pool}, is ${backend.state}. ` +
      (action === UNDRAIN ? 'Its keys will move back to it.' :
       backend.share === 0 ? 'It owns no keys now, and will get none until it is undrained.' :
                             `Its ${percent(backend.share)} of the keys will move to the other backends.`);
  byId('confirm').textContent = action.verb;
  return await show(dialog) === 'yes';
}

byId('confirm').onclick = () => dialog.close('yes');
byId('confirm-cancel').onclick = () => dialog.close();

// A call that timed out may take effect all the same, so the backend's state has the last word.
export function outcomeOf(backend) {
  const outcome = outcomes.get(backend.id);
  if (!outcome || Date.now() > outcome.until) return null;
  if (actionFor(backend) === outcome.action) return outcome.wasSeen ? null : outcome;
  outcome.wasSeen = true;
  return {text: outcome.action.done, style: 'good'};
}

export async function toggleDrain(backend, redraw) {
  const action = actionFor(backend);
  const report = (text, style, until = Date.now() + SHOWN_MS) => {
    outcomes.set(backend.id, {action, text, style, until, wasSeen: false});
    redraw();
  };
  if (outcomes.get(backend.id)?.until === Infinity || !await confirmed(backend, action)) return;
  report(action.doing, 'quiet', Infinity);
  try {
    await withToken(`${action.route} ${backend.label}`,
                    () => post('pools', backend.pool, 'backends', backend.name, action.route));
    report(action.done, 'good');
  } catch (error) {
    const mayYetHappen = error.status === 0 || error.status === 503;
    report(`${mayYetHappen ? 'Not confirmed yet' : 'Refused'}: ${error.message}`, mayYetHappen ? 'warn' : 'bad');
  }
}
