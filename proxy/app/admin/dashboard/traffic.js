// The tables that name keys and clients, and so may need the token.

import {get, needsToken} from './api.js';
import {byId, fillTable} from './dom.js';
import {bytes, clock, count, delay, percent, rate, span, visible} from './format.js';
import {askForToken} from './token.js';

const place = ({pool, backend}) => [pool === 'default' ? null : pool, backend].filter(Boolean).join(' / ');

const TABLES = {
  hotkeys: ({keys}) => ({
    rows: keys.map(hot => [visible(hot.key), place(hot), rate(hot.rate), bytes(hot.bytes_per_second)]),
    whenEmpty: 'No requests lately.',
  }),
  prefixes: ({prefixes}) => ({
    rows: prefixes.map(each => [visible(each.prefix), count(each.requests), percent(each.hit_ratio), count(each.errors),
                                bytes(each.bytes), delay(each.p99_seconds)]),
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

async function drawTable(route) {
  const parameters = () => route === 'hotkeys' ? {by: byId('hot-order').value} : {};
  const asked = parameters();
  try {
    const {rows, whenEmpty} = TABLES[route](await get(route, asked));
    if (asked.by === parameters().by) fillTable(route, rows, whenEmpty);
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

byId('hot-order').onchange = () => drawTable('hotkeys');
byId('unlock').onclick = async () => await askForToken('see keys and clients') && drawTraffic();
