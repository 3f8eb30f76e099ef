// Locates or explains one key. A location is kept current; an explanation asks the servers, so it ages instead.

import {get} from './api.js';
import {byId, fillChoice, fillTable, setText} from './dom.js';
import {bytes, clock, span, visible} from './format.js';
import {withToken} from './token.js';

const FRESH_SECONDS = 30;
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

function describeLocation({key, pool, backend, address, home, copies}) {
  const name = `“${visible(key)}”`;
  if (pool === null) return `No route takes ${name}. Choose a pool.`;
  if (backend === null) return `No backend is up for ${name} in pool ${pool}.`;
  return `${name} goes to ${backend} (${address}) in pool ${pool}` +
         (backend === home ? '' : `, standing in for ${home}`) +
         (copies.length > 1 ? `, with copies on ${copies.slice(1).join(', ')}.` : '.');
}

function describePlace({held, size, ttl, hidden_by: hiddenBy, journal, error}) {
  if (held === null) return [`could not be asked${error ? `: ${error}` : ''}`, 'bad'];
  if (!held) return [['absent', JOURNAL[journal]].filter(Boolean).join(', '), 'quiet'];
  const parts = [bytes(size), ttl === null ? 'no expiry' : `${span(ttl)} left`, HIDDEN_BY[hiddenBy] ?? hiddenBy];
  return [`held: ${parts.filter(Boolean).join(', ')}`, hiddenBy ? 'warn' : 'good'];
}

function show(asked, text, places = []) {
  if (asked !== question) return;
  const warning = asked.key.includes(' ') ? ' This key has a space in it, which most clients cannot send.' : '';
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
  question = {ask: how, key: byId('key').value, pool: byId('key-pool').value};
  await how(question);
  drawAge();
}

byId('key-form').onsubmit = event => {
  event.preventDefault();
  ask(event.submitter === byId('explain') ? explain : locate);
};
byId('key-pool').onchange = () => question && byId('key').value && ask(question.ask);
byId('pool').addEventListener('change', () => {
  byId('key-pool').value = byId('pool').value;
  byId('key-pool').onchange();
});
