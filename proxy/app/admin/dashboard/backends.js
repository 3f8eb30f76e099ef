// The table of backends. Rows last from poll to poll, and keep their places while someone may be aiming at one.

import {byId, dressCell, element, fillLines, setText, walkByArrows} from './dom.js';
import {actionFor, outcomeOf, toggleDrain} from './drain.js';
import {bytes, count, delay, percent, plural, rate, span} from './format.js';
import {Hold} from './hold.js';
import {colourOf} from './ring.js';

const FIRST_ROWS = 100;
const FRESH_ERROR_SECONDS = 60;
const OLD_SERVER_SECONDS = 30;
const STATE_STYLES = {up: 'good', down: 'bad', recovering: 'warn'};

const fullness = ({server}) => server?.limit_maxbytes ? server.bytes / server.limit_maxbytes : null;
const requestRate = backend => backend.grown.rate(each => each.requests);

// The highest comes first, and equals stay in the file's order.
const ORDERS = {
  trouble: backend => ({bad: 2, warn: 1})[backend.trouble] ?? 0,
  file: () => 0,
  latency: backend => backend.p99,
  requests: requestRate,
  memory: fullness,
  evictions: backend => backend.evictionRate,
};

const table = byId('backends');
const hold = new Hold(table);
const keepTabStop = walkByArrows(table);
const rows = new Map();
let view = null;
let limit = FIRST_ROWS;

function standing(backend) {
  if (backend.safe_to_stop) return [backend.answers ? 'safe to stop' : 'stopped', backend.answers ? 'good' : ''];
  if (backend.state === 'drained' || backend.state === 'removed') return ['keep running', 'warn'];
  if (backend.isSlow) return ['slow', 'warn'];
  if (backend.state !== 'up') return [''];
  if (backend.trouble && !backend.answers) return ['silent', 'bad'];
  if (backend.refill_seconds_left > 0) return ['refilling'];
  if (backend.trouble) return ['see Health', backend.trouble];
  return [backend.spare ? 'spare' : 'in use'];
}

function remark(backend) {
  const outcome = outcomeOf(backend);
  if (outcome) return [outcome.text, `outcome ${outcome.style}`];
  if (['drained', 'removed'].includes(backend.state) && backend.answers && backend.why_needed) {
    return [backend.why_needed, 'quiet'];
  }
  // Once it is safe to stop, a server that does not answer is as it should be.
  if (!backend.last_error || backend.safe_to_stop) return [''];
  if (backend.last_error_time === null) return [backend.last_error, 'quiet'];
  const age = view.stats.time - backend.last_error_time;
  const isCurrent = backend.state === 'down' || (backend.state === 'up' && age < FRESH_ERROR_SECONDS);
  return [`${span(age)} ago: ${backend.last_error}`, isCurrent ? 'bad' : 'quiet'];
}

// Each cell has a main line, and a lesser one below it.
function cellsOf(backend) {
  const {server, version, median, p99} = backend;
  const isOld = server !== null && (!backend.answers || server.age_seconds > OLD_SERVER_SECONDS);
  const own = (main, lesser) => [[main, isOld ? 'old' : ''], [server ? lesser() : '', isOld ? 'old' : '']];
  const errors = backend.grown.rate(each => each.errors);
  return [
    [[backend.label], [[backend.address, backend.zone].filter(Boolean).join(' · ')]],
    [[backend.state, STATE_STYLES[backend.state] ?? 'quiet'], standing(backend)],
    [[rate(requestRate(backend))], [`${percent(backend.share)} share`]],
    [[percent(backend.hitRatio)], errors > 0 ? [`${rate(errors)} errors/s`, 'bad'] : ['']],
    [[delay(p99), backend.isSlow ? 'warn' : ''], [median === null ? '' : `p50 ${delay(median)}`]],
    own(percent(fullness(backend)), () => `of ${bytes(server.limit_maxbytes)}`),
    own(rate(backend.evictionRate), () => plural(server.curr_items, 'item')),
    own(count(server?.curr_connections),
        () => isOld ? `as of ${span(server.age_seconds)} ago` : `${version ?? '–'}, up ${span(server.uptime)}`),
    [remark(backend)],
  ];
}

function fillRow(row, backend) {
  cellsOf(backend).forEach((lines, i) => {
    fillLines(row.cells[i], 'div', lines);
    row.cells[i].title = lines.map(([text]) => text).join('\n').trim();
  });
  row.className = '';
  row.style.setProperty('--colour', backend.share > 0 ? colourOf(backend) : 'transparent');
  const button = row.querySelector('button');
  const {verb} = actionFor(backend);
  setText(button, verb);
  button.ariaLabel = `${verb} ${backend.label}`;
  button.disabled = backend.state === 'removed';
  button.onclick = () => toggleDrain(backend, () => draw());
}

function addRow(id) {
  const row = table.insertRow();
  for (const _ of table.parentNode.tHead.rows[0].cells) dressCell(row.insertCell());
  row.lastChild.append(Object.assign(element('button'), {tabIndex: -1}));
  row.lastChild.previousSibling.ariaLive = 'polite';
  rows.set(id, row);
}

function chosenBackends() {
  const words = byId('filter').value.toLowerCase().split(/\s+/);
  const rank = ORDERS[byId('order').value];
  return view.backends.filter(backend => {
    const text = [backend.label, backend.address, backend.zone, backend.state, standing(backend)[0]].join(' ');
    return words.every(word => text.toLowerCase().includes(word));
  }).sort((a, b) => (rank(b) ?? -1) - (rank(a) ?? -1));
}

function arrange(ids) {
  const wanted = new Set(ids);
  for (const [id, row] of rows) {
    if (wanted.has(id)) continue;
    row.remove();
    rows.delete(id);
  }
  const focused = table.querySelector(':focus');
  ids.forEach((id, i) => table.rows[i] === rows.get(id) || table.insertBefore(rows.get(id), table.rows[i]));
  focused?.focus({preventScroll: true});
}

function draw(isAsked = false) {
  if (!view) return;
  const chosen = chosenBackends();
  const ids = hold.arrange(chosen.slice(0, limit).map(backend => backend.id), isAsked);
  for (const id of ids) if (!rows.has(id)) addRow(id);
  arrange(ids);
  const current = new Map(view.backends.map(backend => [backend.id, backend]));
  for (const [id, row] of rows) {
    if (current.has(id)) {
      fillRow(row, current.get(id));
    } else {
      row.className = 'old';
      row.querySelector('button').disabled = true;
      fillLines(row.cells[1], 'div', [['gone'], ['']]);
    }
  }
  keepTabStop();
  setText(byId('shown'), (rows.size < current.size ? `${count(rows.size)} of ` : '') + count(current.size));
  byId('show-more').hidden = chosen.length <= limit;
}

export function drawBackends(latest) {
  view = latest;
  draw();
}

byId('filter').oninput = byId('order').onchange = () => draw(true);
byId('show-more').onclick = () => {
  limit += FIRST_ROWS;
  draw(true);
};
document.addEventListener('keydown', event => {
  if (event.key !== '/' || document.querySelector('input:focus, dialog[open]')) return;
  event.preventDefault();
  byId('filter').focus();
});
