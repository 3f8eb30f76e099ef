// One pool's ring, as each backend's share of the keys.

import {byId, fillChoice, shape} from './dom.js';
import {sum} from './figures.js';
import {countUp} from './findings.js';
import {count, percent} from './format.js';

const [INNER, OUTER] = [62, 105];
const [LABEL_LETTERS, CUT_LETTERS] = [7, 4];
const PALETTE = ['#3b6fc4', '#2a8577', '#7558b8', '#56708c', '#1d83a3', '#a3558f', '#5d8232', '#8c6f3c'];

let pools = [];

export const colourOf = backend => PALETTE[backend.index % PALETTE.length];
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
    class: backend.state + (backend.share === 0 ? ' hollow' : ''),
    fill: size < 0.01 ? PALETTE[0] : colourOf(backend),  // hundreds of colours would only flicker
    'stroke-width': Math.min(0.8, 40 * size),            // a thin slice would be all border
  });
  path.append(shape('title', {}, `${backend.name}: ${backend.state}, ${percent(backend.share)}`));
  return path;
}

// A backend that is off the ring keeps a thin, hollow slice, so that its loss can be seen.
function drawChosen() {
  const {backends} = pools.find(pool => pool.name === byId('pool').value);
  const out = backends.filter(backend => backend.share === 0).length;
  const hollow = Math.min(0.03, 0.3 / out, Math.max(0.006, 1 / backends.length));
  const sizes = backends.map(backend => backend.share || hollow);
  const total = sum(sizes);
  const names = shortNames(backends.map(backend => backend.name));
  let start = 0;
  const shapes = backends.flatMap((backend, i) => {
    const size = Math.min(sizes[i] / total, 0.9999);
    const [x, y] = at(start + size / 2, (INNER + OUTER) / 2);
    const labels = backend.share === 0 || size < 0.07 ? [] : [
      shape('text', {x, y: y - 6, class: 'label name'}, names[i]),
      shape('text', {x, y: y + 6, class: 'label'}, `${Math.round(100 * backend.share)}%`)];
    start += size;
    return [slice(backend, start - size, size), ...labels];
  });
  byId('ring').replaceChildren(
      ...shapes, shape('text', {y: -6, class: 'count'}, `${count(countUp(backends))}/${count(backends.length)}`),
      shape('text', {y: 14}, pools.length > 1 ? 'up in this pool' : 'backends up'));
}

export function drawRing(view) {
  pools = view.pools;
  fillChoice(byId('pool'), pools.map(({name}) => [name, name]));
  byId('pool').hidden = pools.length === 1;
  drawChosen();
}

byId('pool').addEventListener('change', drawChosen);
