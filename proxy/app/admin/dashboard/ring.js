// One pool's ring, as each backend's share of the keys.

import {byId, fillChoice, shape} from './dom.js';
import {sum} from './figures.js';
import {countUp} from './findings.js';
import {count, few, percent} from './format.js';

const [INNER, OUTER] = [58, 102];
const [LABEL_LETTERS, CUT_LETTERS] = [7, 4];
const PALETTE = ['#3b6fc4', '#2a8577', '#7558b8', '#56708c', '#1d83a3', '#a3558f', '#5d8232', '#4a55a8'];
const TROUBLE_COLOURS = {bad: '#d42a2a', warn: '#b86200'};

let pools = [];
let isChosen = false;

export const colourOf = backend => TROUBLE_COLOURS[backend.trouble] ?? PALETTE[backend.index % PALETTE.length];
const at = (turn, radius) => [radius * Math.sin(2 * Math.PI * turn), -radius * Math.cos(2 * Math.PI * turn)];

// Long names are cut around the place where they begin to differ. If they still look alike, there are no labels.
function shortNames(names) {
  let shared = 0;
  while (shared < names[0]?.length && names.every(name => name[shared] === names[0][shared])) ++shared;
  const short = names.map(name => {
    if (name.length <= LABEL_LETTERS) return name;
    const start = Math.max(0, Math.min(shared - 1, name.length - CUT_LETTERS));
    const end = start + CUT_LETTERS;
    return (start > 0 ? '…' : '') + name.slice(start, end) + (end < name.length ? '…' : '');
  });
  return new Set(short).size === short.length ? short : [];
}

function slice(backend, start, size) {
  const [end, large] = [start + size, size > 0.5 ? 1 : 0];
  const path = shape('path', {
    d: `M${at(start, OUTER)} A${OUTER} ${OUTER} 0 ${large} 1 ${at(end, OUTER)} ` +
       `L${at(end, INNER)} A${INNER} ${INNER} 0 ${large} 0 ${at(start, INNER)}Z`,
    class: [backend.state, backend.trouble, backend.share === 0 && 'hollow'].filter(Boolean).join(' '),
    // Hundreds of colours would only flicker.
    fill: size < 0.01 && !backend.trouble ? PALETTE[0] : colourOf(backend),
    'stroke-width': Math.min(0.8, 40 * size),  // a thin slice would be all border
  });
  path.append(shape('title', {}, `${backend.name}: ${backend.state}, ${percent(backend.share)}`));
  return path;
}

// It has one size, so that it shows on the thinnest slice.
function badge(level, turn) {
  const node = shape('g', {class: `badge ${level}`, transform: `translate(${at(turn, OUTER + 3)})`});
  node.append(shape('circle', {r: 8, fill: TROUBLE_COLOURS[level]}), shape('text', {y: 1}, '!'));
  return node;
}

// A backend that is off the ring keeps a thin, hollow slice, so that its loss can be seen.
function drawChosen() {
  const {backends} = pools.find(pool => pool.name === byId('pool').value);
  const out = backends.filter(backend => backend.share === 0).length;
  const hollow = Math.min(0.03, 0.3 / out, Math.max(0.006, 1 / backends.length));
  const sizes = backends.map(backend => backend.share || hollow);
  const total = sum(sizes);
  const names = shortNames(backends.map(backend => backend.name));
  const badges = [];
  let start = 0;
  const shapes = backends.flatMap((backend, i) => {
    const size = Math.min(sizes[i] / total, 0.9999);
    const [x, y] = at(start + size / 2, (INNER + OUTER) / 2);
    const labels = backend.share === 0 || size < 0.07 ? [] : [
      shape('text', {x, y: y - 6, class: 'label name'}, names[i]),
      shape('text', {x, y: y + 6, class: 'label'}, `${Math.round(100 * backend.share)}%`)];
    if (backend.trouble) badges.push(badge(backend.trouble, start + size / 2));
    start += size;
    return [slice(backend, start - size, size), ...labels];
  });
  const troubled = backends.filter(backend => backend.trouble).map(backend => backend.name);
  byId('ring').replaceChildren(
      ...shapes, ...badges,
      shape('text', {y: -10, class: 'count'}, `${count(countUp(backends))}/${count(backends.length)}`),
      shape('text', {y: 8}, pools.length > 1 ? 'up in this pool' : 'up'),
      shape('text', {y: 22, class: 'troubled'}, troubled.length > 0 ? `${count(troubled.length)} in trouble` : ''));
  byId('ring').ariaLabel = `Each backend's share of the keys. In trouble: ${few(troubled) || 'none'}`;
}

// Until a person chooses a pool, it turns to the one in the gravest trouble.
export function drawRing(view) {
  pools = view.pools;
  const has = level => pool => pool.backends.some(backend => backend.trouble === level);
  const troubled = [...pools.filter(has('bad')), ...pools.filter(has('warn'))];
  fillChoice(byId('pool'), pools.map(pool => [pool.name, pool.name + (troubled.includes(pool) ? ' (!)' : '')]));
  if (!isChosen && troubled.length > 0) byId('pool').value = troubled[0].name;
  byId('pool').hidden = pools.length === 1;
  drawChosen();
}

byId('pool').onchange = () => {
  isChosen = true;
  drawChosen();
};
