// Polls the admin port and draws it. Names, keys and errors only ever become text nodes.
'use strict';

const POLL_MS = 1000;
const POINTS = 60;
const byId = id => document.getElementById(id);
const percent = part => part === null ? '–' : `${(100 * part).toFixed(part > 0 && part < 0.01 ? 2 : 1)}%`;
const count = number => Math.round(number).toLocaleString('en');
const span = time => time < 120 ? `${time} s` : time < 7200 ? `${count(time / 60)} min` : `${count(time / 3600)} h`;
const few = names => names.slice(0, 3).join(', ') + (names.length > 3 ? ` and ${count(names.length - 3)} more` : '');
const ratio = (hits, misses) => hits + misses > 0 ? hits / (hits + misses) : null;
const palette = ['#2b6cd4', '#a8741a', '#1f8a70', '#7a4fc2', '#4f6479', '#b8488f', '#5c8a1f', '#1487a8'];
const colourOf = index => palette[index % palette.length];

const graphs = {
  rate: {format: value => `${count(value)}/s`, least: 10, values: []},
  hits: {format: percent, least: 1, most: 1, values: []},
  latency: {format: value => `${(1000 * value).toPrecision(value < 0.1 ? 2 : 4)} ms`, least: 0.001, values: []},
  errors: {format: value => `${count(value)}/s`, least: 10, values: []},
};
const rows = new Map();
let previous = null;
let token = '';

function shape(tag, attributes, text = '') {
  const node = document.createElementNS('http://www.w3.org/2000/svg', tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return node;
}

function fillRow(row, cells) {
  cells.forEach(([text, style = ''], i) => {
    const cell = row.cells[i] ?? row.insertCell();
    cell.className = style;
    if (cell.textContent !== text) cell.textContent = text;
  });
  return row;
}

function fillTable(id, lines) {
  const table = byId(id);
  lines.forEach((cells, i) => fillRow(table.rows[i] ?? table.insertRow(), cells));
  while (table.rows.length > lines.length) table.deleteRow(-1);
}

function showAlert(id, text) {
  byId(id).textContent = text ?? '';
  byId(id).hidden = !text;
}

async function call(path, method = 'GET') {
  const headers = token ? {Authorization: `Bearer ${token}`} : {};
  const response = await fetch(path, {method, headers, signal: AbortSignal.timeout(3000)});
  if (response.status === 401) byId('token-form').hidden = false;
  if (!response.ok) throw new Error((await response.text()).trim());
  return response;
}

// A backend that is off the ring keeps a thin, hollow slice, so that its loss can be seen.
function drawRing(backends) {
  const out = backends.filter(backend => backend.share === 0).length;
  const sizeOf = backend => backend.share || Math.min(0.03, 0.3 / out);
  const total = backends.reduce((sum, backend) => sum + sizeOf(backend), 0);
  const at = (turn, radius) => [radius * Math.sin(2 * Math.PI * turn), -radius * Math.cos(2 * Math.PI * turn)];
  const shapes = [];
  let start = 0;
  for (const backend of backends) {
    const size = Math.min(sizeOf(backend) / total, 0.9999);
    const [end, large] = [start + size, size > 0.5 ? 1 : 0];
    const d = `M${at(start, 105)} A105 105 0 ${large} 1 ${at(end, 105)} L${at(end, 62)} A62 62 0 ${large} 0 ${at(start, 62)}Z`;
    const border = Math.min(0.6, 40 * size);  // a thin slice would be all border
    const slice = shape('path', {d, class: backend.state, fill: backend.colour, 'stroke-width': border});
    slice.append(shape('title', {}, `${backend.name}: ${backend.state}, ${percent(backend.share)}`));
    shapes.push(slice);
    if (backend.state === 'up' && size > 0.07) {
      const [x, y] = at(start + size / 2, 83.5);
      const name = backend.name.length > 7 ? `…${backend.name.slice(-6)}` : backend.name;
      shapes.push(shape('text', {x, y: y - 5, class: 'label'}, name));
      shapes.push(shape('text', {x, y: y + 6, class: 'label'}, `${Math.round(100 * backend.share)}%`));
    }
    start = end;
  }
  const up = backends.filter(backend => backend.state === 'up').length;
  byId('ring').replaceChildren(...shapes, shape('text', {y: -6, class: 'count'}, `${up}/${backends.length}`),
                               shape('text', {y: 16}, 'backends up'));
}

function drawGraph(id, value) {
  const graph = graphs[id];
  graph.values = [...graph.values, value].slice(-POINTS);
  const {width, height} = byId(id).getBoundingClientRect();
  const peak = Math.max(graph.least, ...graph.values);
  const step = 10 ** Math.floor(Math.log10(peak));
  const top = graph.most ?? step * Math.ceil(peak / step);
  const y = each => 16 + (height - 32) * (1 - each / top);
  const x = i => width * (POINTS - graph.values.length + i) / (POINTS - 1);
  const points = graph.values.flatMap((each, i) => each === null ? [] : [`${x(i)},${y(each)}`]).join(' ');
  byId(id).replaceChildren(
      ...[0, top].map(level => shape('line', {x2: width, y1: y(level), y2: y(level)})),
      shape('text', {x: width, y: 11, 'text-anchor': 'end'}, graph.format(top)),
      shape('text', {y: height - 2}, '1 min ago'), shape('text', {x: width, y: height - 2, 'text-anchor': 'end'}, 'now'),
      shape('polyline', {points}));
  byId(`${id}-now`).textContent = value === null ? '–' : graph.format(value);
}

function percentile(part, counts, bounds) {
  let left = part * counts.reduce((sum, each) => sum + each, 0);
  if (left === 0) return null;
  const bucket = counts.findIndex(each => (left -= each) <= 0);
  const [low, high] = [bounds[bucket - 1] ?? 0, bounds[bucket] ?? bounds.at(-1)];
  return high + (high - low) * left / counts[bucket];
}

function drawGraphs(stats, backends, seconds) {
  const grown = name => Math.max(0, stats[name] - previous.stats[name]);
  const sum = read => backends.reduce((total, backend) => total + Math.max(0, read(backend) - read(backend.before)), 0);
  const latencies = backends[0].latency.counts.map((_, i) => sum(backend => backend.latency.counts[i]));
  drawGraph('rate', sum(backend => backend.requests) / seconds);
  drawGraph('hits', ratio(grown('get_hits'), grown('get_misses')));
  drawGraph('latency', percentile(0.99, latencies, stats.latency_bounds_seconds));
  drawGraph('errors', Math.max(grown('failed_requests'), sum(backend => backend.errors)) / seconds);
}

async function toggleDrain(backend) {
  const path = `pools/${encodeURIComponent(backend.pool)}/backends/${encodeURIComponent(backend.name)}`;
  const action = backend.state === 'drained' ? 'undrain' : 'drain';
  showAlert('refusal', await call(`${path}/${action}`, 'POST').then(() => null, error => `Cannot ${action}: ${error.message}`));
}

// Rows are kept between polls, so that a click or a selection is not lost. Failed backends come first.
function drawBackends(backends, seconds) {
  const table = byId('backends');
  const isFailed = backend => backend.state === 'down' || backend.state === 'recovering';
  backends.toSorted((a, b) => isFailed(b) - isFailed(a)).forEach((backend, i) => {
    const {before} = backend;
    if (!rows.has(backend.id)) rows.set(backend.id, document.createElement('tr'));
    const row = fillRow(rows.get(backend.id), [
      [backend.label, 'name'], [backend.address, 'quiet'], [backend.state, backend.state], [percent(backend.share), 'number'],
      [count(Math.max(0, backend.requests - before.requests) / seconds), 'number'],
      [percent(ratio(backend.hits - before.hits, backend.misses - before.misses)), 'number'],
      [count(backend.errors), 'number'], [backend.last_error ?? '', 'text quiet'],
    ]);
    row.cells[0].style.borderLeftColor = backend.state === 'up' ? backend.colour : 'transparent';
    const button = row.querySelector('button') ?? row.insertCell().appendChild(document.createElement('button'));
    button.textContent = backend.state === 'drained' ? 'Undrain' : 'Drain';
    button.onclick = () => toggleDrain(backend);
    if (table.rows[i] !== row) table.insertBefore(row, table.rows[i] ?? null);
  });
  while (table.rows.length > backends.length) table.deleteRow(-1);
}

function drawPoolChoice(names) {
  const choice = byId('pool');
  choice.hidden = names.length === 1;
  if (String([...choice.options].map(option => option.value)) === String(names)) return;
  choice.replaceChildren(...names.map(name => new Option(name, name, false, name === choice.value)));
}

function drawWarmUps(pools) {
  const copies = pool => Object.values(pool.backends).reduce((sum, backend) => sum + backend.copied_to, 0);
  const warming = Object.entries(pools).filter(([, pool]) => pool.warm_up_seconds_left > 0);
  byId('warm-ups').replaceChildren(...warming.map(([name, pool]) => {
    const drained = Object.values(pool.backends).filter(backend => backend.state === 'drained');
    const needed = [...pool.leaving, ...drained].map(backend => backend.name);
    const rate = Math.max(0, copies(pool) - copies(previous?.stats.pools[name] ?? pool)) * 1000 / POLL_MS;
    const textContent = `Pool ${name} is warming up for another ${span(pool.warm_up_seconds_left)}: ` +
        `${count(copies(pool))} items copied, now ${count(rate)}/s.` +
        (needed.length ? ` Keep ${needed.join(', ')} running until then.` : '');
    return Object.assign(document.createElement('p'), {className: 'notice', textContent});
  }));
}

// One notice for each cause, however many backends share it.
function drawFallbacks(backends) {
  const labels = new Map();
  for (const {label, fallbacks} of backends) {
    for (const {cause, remedy} of fallbacks) {
      const text = `${cause}. Remedy: ${remedy}.`;
      labels.set(text, [...labels.get(text) ?? [], label]);
    }
  }
  byId('fallbacks').replaceChildren(...[...labels].map(([text, names]) => {
    return Object.assign(document.createElement('p'), {className: 'notice', textContent: `Fallback for ${few(names)}: ${text}`});
  }));
}

function draw(stats, time) {
  const names = Object.keys(stats.pools);
  const backends = Object.entries(stats.pools).flatMap(([pool, {backends}]) => Object.entries(backends).map(
      ([name, backend], i) => ({...backend, pool, name, id: `${pool}/${name}`, colour: colourOf(i),
                               label: names.length > 1 ? `${pool} / ${name}` : name})));
  for (const backend of backends) backend.before = previous?.stats.pools[backend.pool]?.backends[backend.name] ?? backend;
  const seconds = previous ? (time - previous.time) / 1000 : 1;
  byId('summary').textContent = `${stats.version} · up ${span(stats.uptime_seconds)} · clients: ${count(stats.clients)} · ` +
                                `${(stats.buffered_bytes / 2 ** 20).toFixed(1)} MiB buffered`;
  showAlert('reload-error', stats.reload_error && `The last reload was refused: ${stats.reload_error}`);
  drawWarmUps(stats.pools);
  drawFallbacks(backends);
  drawOtherProxies(stats.pools);
  drawPoolChoice(names);
  byId('pool').onchange = () => drawRing(backends.filter(backend => backend.pool === byId('pool').value));
  byId('pool').onchange();
  drawBackends(backends, seconds);
  if (previous) drawGraphs(stats, backends, seconds);
  fillTable('events', stats.events.map(event => [
    [new Date(1000 * event.time).toLocaleTimeString('en-GB'), 'quiet'], [event.text, `text ${event.level}`]]));
  previous = {stats, time};
}

function drawOtherProxies(pools) {
  const shared = Object.keys(pools).filter(name => pools[name].has_other_proxies);
  showAlert('other-proxies', shared.length ? `Other proxies use the backends of pool ${few(shared)}: a failover can show ` +
      'stale values, and nothing is warmed up. Remedy: set fleet in the file of each.' : null);
}

async function drawFleet() {
  const fleet = await call('fleet').then(response => response.json()).catch(() => null);
  if (fleet === null) return;
  byId('fleet-card').hidden = false;
  byId('fleet-title').textContent = `Fleet ${fleet.name}, at view ${fleet.view}` + (fleet.trouble ? ', as last seen' : '');
  showAlert('fleet-trouble', fleet.trouble && `Fleet: ${fleet.trouble}.`);
  showAlert('fleet-waiting', fleet.waiting && `Fleet: ${fleet.waiting}: ${few(fleet.waiting_for)}.`);
  fillTable('members', fleet.members.map(({name, state, view, file_is_behind: isBehind, unreachable}) => [
    [name + (name === fleet.leader ? ' (leader)' : '') + (name === fleet.member ? ' (this one)' : ''), 'member'],
    [state, state === 'serving' ? 'up' : 'down'], [String(view ?? '–'), 'number'],
    view === null ? ['–'] : isBehind ? ['differs from the fleet\'s', 'recovering'] : ['in effect', 'quiet'],
    [unreachable.join(', '), 'text down']]));
}

async function drawHotKeys() {
  const {keys, problem} = await call('hotkeys').then(response => response.json(), error => ({keys: [], problem: error.message}));
  fillTable('hot-keys', keys.slice(0, 8).map(hot => [[hot.key, 'text'], [`${count(hot.rate)}/s`, 'number'], [hot.backend ?? '', 'quiet']]));
  byId('no-hot-keys').textContent = problem ?? (keys.length ? '' : 'No requests lately.');
}

async function poll() {
  const stats = await call('stats').then(response => response.json()).catch(() => null);
  byId('unreachable').hidden = stats !== null;
  document.body.classList.toggle('stale', stats === null);
  setTimeout(poll, POLL_MS);
  if (stats === null) return;
  draw(stats, performance.now());
  await Promise.all([drawHotKeys(), 'fleet_view' in stats && drawFleet()]);
}

byId('locate-form').onsubmit = async event => {
  event.preventDefault();
  const describe = ({key, pool, backend, address, home, copies}) =>
      backend === null ? `No backend is up for ${key}` :
      `${key} goes to ${backend} (${address})${pool === 'default' ? '' : ` in pool ${pool}`}` +
      (backend === home ? '' : `, standing in for ${home}`) + (copies.length > 1 ? `; copies on ${copies.slice(1).join(', ')}` : '');
  // The routes decide, unless none takes the key.
  const locate = rest => call(`locate?key=${encodeURIComponent(byId('key').value)}${rest}`).then(response => response.json());
  byId('located').textContent = await locate('')
      .then(found => found.pool === null ? locate(`&pool=${encodeURIComponent(byId('pool').value)}`) : found)
      .then(describe, error => error.message);
};
byId('token-form').onsubmit = event => {
  event.preventDefault();
  token = byId('token').value.trim();
  byId('token-form').hidden = true;
  showAlert('refusal', null);
};
poll();
