// The tables that name keys and clients, and so may need the token.

import {get, needsToken} from './api.js';
import {byId, fillTable, walkByArrows} from './dom.js';
import {bytes, clock, count, delay, percent, rate, span, spellKey, visible} from './format.js';
import {Hold} from './hold.js';
import {lookUp} from './keys.js';
import {askForToken} from './token.js';

const place = ({pool, backend}) => [pool === 'default' ? null : pool, backend].filter(Boolean).join(' / ');

const hold = new Hold(byId('hotkeys'));
const keepTabStop = walkByArrows(byId('hotkeys'));

// A key that is held in its row may have cooled, and has no figures then.
function hotRows(keys, isAsked) {
  const current = new Map(keys.map(hot => [JSON.stringify([hot.key_hex, hot.pool]), hot]));
  return hold.arrange([...current.keys()], isAsked).map(id => {
    const [hex, pool] = JSON.parse(id);
    const hot = current.get(id);
    const where = hot ? place({pool, backend: [...hot.sources, hot.backend].filter(Boolean).join(' → ')}) : '';
    const spelling = spellKey(hex);
    return [[spelling, '', () => lookUp(spelling, pool)], where, rate(hot?.rate), bytes(hot?.bytes_per_second)];
  });
}

const TABLES = {
  hotkeys: ({keys}, isAsked) => ({rows: hotRows(keys, isAsked), whenEmpty: 'No requests lately.'}),
  prefixes: ({prefixes}) => ({
    rows: prefixes.sort((a, b) => b[byId('prefix-order').value] - a[byId('prefix-order').value]).map(each => [
      visible(each.prefix), count(each.requests), percent(each.hit_ratio), count(each.errors), bytes(each.bytes),
      delay(each.p99_seconds)]),
    whenEmpty: 'No requests yet.',
  }),
  slow: ({requests, threshold_seconds: threshold}) => ({
    rows: requests.map(each => [[clock(each.time), 'quiet'], `${each.command} ${visible(each.key ?? '')}`, place(each),
                                each.client, each.result, bytes(each.bytes), delay(each.seconds)]),
    whenEmpty: `No request has taken over ${delay(threshold)}.`,
  }),
  clients: ({clients}) => ({
    rows: clients.map(each => [each.address, span(each.age_seconds), rate(each.rate), bytes(each.bytes_per_second)]),
    whenEmpty: 'No client is connected.',
  }),
  audit: ({entries}) => ({
    rows: entries.map(each => [[clock(each.time), 'quiet'], each.what, each.who]),
    whenEmpty: 'None since the start.',
  }),
};

async function drawTable(route, isAsked = false) {
  const parameters = () => route === 'hotkeys' ? {by: byId('hot-order').value} : {};
  const asked = parameters();
  try {
    const answer = await get(route, asked);
    if (asked.by !== parameters().by) return;
    const {rows, whenEmpty} = TABLES[route](answer, isAsked);
    fillTable(route, rows, whenEmpty);
    keepTabStop();
    byId(route).classList.remove('old');
    byId('unlock').hidden = true;
  } catch (error) {
    byId(route).classList.add('old');
    if (error.status === 0) return;
    fillTable(route, [], needsToken(error) ? 'This needs the admin token.' : `Not shown: ${error.message}.`);
    byId('unlock').hidden = !needsToken(error);
  }
}

// One call at a time, as the admin port keeps few connections.
export async function drawTraffic() {
  for (const route of Object.keys(TABLES)) await drawTable(route);
}

byId('hot-order').onchange = () => drawTable('hotkeys', true);
byId('prefix-order').onchange = () => drawTable('prefixes');
byId('unlock').onclick = async () => await askForToken('see keys and clients') && drawTraffic();
