// Locates or explains one key. A location is kept current; an explanation asks the servers, so it ages instead.

import {get} from './api.js';
import {byId, fillChoice, fillTable, setText} from './dom.js';
import {bytes, bytesOfKey, clock, plural, span, visible} from './format.js';
import {withToken} from './token.js';

const FRESH_SECONDS = 30;
const MOST_KEY_BYTES = 250;
const HIDDEN_BY = {
  floor: 'hidden by a floor',
  journal: 'hidden by the journal',
  doubt: 'hidden while a write is in doubt',
  contested: 'hidden while the key is contested',
  reservation: 'a placeholder for a write',
  out_of_service: 'hidden, as it is out of service',
};
const JOURNAL = {stale: 'in the journal', in_doubt: 'in doubt'};

let question = null;
let layout = '';
let isPoolOfClick = false;

function describeLocation({key, pool, backend, address, home, copies, sources, contested}) {
  const name = `“${visible(key)}”`;
  if (pool === null) return `No route takes ${name}. Choose a pool.`;
  if (backend === null) return `No backend is up for ${name} in pool ${pool}.`;
  const isMoving = sources.length > 0;
  return `${name} ${isMoving ? `is moving from ${sources.join(', ')}` : 'goes'} to ${backend} (${address}) ` +
         `in pool ${pool}` + (backend === home ? '' : `, standing in for ${home}`) +
         (copies.length > 1 ? `, with copies on ${copies.slice(1).join(', ')}.` : '.') +
         (isMoving ? ' Until it is copied, its item is only where it was. Explain says who holds it now.' : '') +
         (contested ? ' It is contested, so no server caches it for now. Explain says why.' : '');
}

function describePlace({held, size, ttl, hidden_by: hiddenBy, journal, error}) {
  if (held === null) return [`could not be asked${error ? `: ${error}` : ''}`, 'bad'];
  if (!held) return [['absent', JOURNAL[journal]].filter(Boolean).join(', '), 'quiet'];
  const parts = [bytes(size), ttl === null ? 'no expiry' : `${span(ttl)} left`, HIDDEN_BY[hiddenBy] ?? hiddenBy];
  return [`held: ${parts.filter(Boolean).join(', ')}`, hiddenBy ? 'warn' : 'good'];
}

function show(asked, text, places = []) {
  if (asked !== question) return;
  const hasSpace = asked.key.includes(' '.charCodeAt(0));
  const warning = hasSpace ? ' This key has a space in it, which most clients cannot send.' : '';
  setText(byId('located'), text + warning, '');
  fillTable('places', places.map(place => [place.backend, place.role, place.state, describePlace(place)]));
}

async function locate(asked) {
  const {key, pool} = asked;
  show(asked, await get('locate', {key, pool}).then(describeLocation, error => `Cannot locate it: ${error.message}.`));
}

async function explain(asked) {
  const {key, pool} = asked;
  show(asked, 'Asking the servers…');
  try {
    const found = await withToken('explain a key', () => get('explain', {key, pool}));
    Object.assign(asked, {time: Date.now() / 1000, layout});
    const where = found.pool ? ` in pool ${found.pool}` : '';
    show(asked, `“${visible(found.key)}”${where}: ${[found.summary].flat().join(' ')}`, found.places);
  } catch (error) {
    show(asked, `Cannot explain it: ${error.message}.`);
  }
}

function refuse(asked) {
  show(asked, `This has ${plural(asked.key.length, 'byte')}, and a key has at most ${MOST_KEY_BYTES}.`);
}

function drawAge() {
  const time = question?.time;
  const hasMoved = Boolean(time) && question.layout !== layout;
  byId('answer').classList.toggle('old', hasMoved || Date.now() / 1000 - time > FRESH_SECONDS);
  setText(byId('answer-age'), time ? `as of ${clock(time)}${hasMoved ? '; the backends have changed since' : ''}` : '');
}

export function drawKeys({pools, backends, stats}) {
  fillChoice(byId('key-pool'), [['', 'By the routes'], ...pools.map(({name}) => [name, name])]);
  byId('key-pool').hidden = pools.length === 1;
  layout = JSON.stringify([stats.config_hash, backends.map(({id, state}) => [id, state])]);
  if (question?.ask === locate) locate(question);
  drawAge();
}

async function ask(how) {
  const key = bytesOfKey(byId('key').value);
  question = {ask: key.length > MOST_KEY_BYTES ? refuse : how, key, pool: byId('key-pool').value};
  await question.ask(question);
  drawAge();
}

// For a key as it is stored, which the routes may lead elsewhere. So its pool is chosen, until another key is typed.
export function lookUp(spelling, pool) {
  byId('key').value = spelling;
  byId('key-pool').value = pool ?? '';
  isPoolOfClick = true;
  byId('key-card').scrollIntoView({block: 'nearest'});
  byId('explain').focus();
  ask(locate);
}

byId('key-form').onsubmit = event => {
  event.preventDefault();
  ask(event.submitter === byId('explain') ? explain : locate);
};
byId('key').oninput = () => {
  if (isPoolOfClick) byId('key-pool').value = '';
  isPoolOfClick = false;
};
byId('key-pool').onchange = () => {
  isPoolOfClick = false;
  if (question && byId('key').value) ask(question.ask === explain ? explain : locate);
};
