// The four graphs. Points are placed by their time, so a time without figures is a gap.

import {byId, setText, shape} from './dom.js';
import {delay, percent, perSecond} from './format.js';

const MINUTES = 3;
const MARGIN = 16;
const GRAPHS = {
  rate: {format: perSecond, least: 10},
  hits: {format: percent, least: 1},
  latency: {format: delay, least: 0.001},
  errors: {format: perSecond, least: 10},
};

let points = [];

// `values` is null for a time when the proxy gave nothing.
export function addPoint(values) {
  const time = Date.now() / 1000;
  points = [...points.filter(point => point.time > time - 60 * MINUTES), {time, values}];
}

// The first and last index of each run of points that pass the test.
function runs(test) {
  const found = [];
  points.forEach((point, i) => {
    if (!test(point)) return;
    if (found.at(-1)?.[1] === i - 1) found.at(-1)[1] = i;
    else found.push([i, i]);
  });
  return found;
}

function drawGraph(id, {format, least}) {
  const valueOf = point => point?.values?.[id] ?? null;
  const {width, height} = byId(id).getBoundingClientRect();
  const peak = Math.max(least, ...points.map(valueOf));
  const step = 10 ** Math.floor(Math.log10(peak));
  const top = step * Math.ceil(peak / step);
  const now = Date.now() / 1000;
  const x = point => Math.max(0, width * (1 - (now - point.time) / (60 * MINUTES)));
  const y = value => MARGIN + (height - 2 * MARGIN) * (1 - value / top);

  const gaps = runs(point => point.values === null).map(([first, last]) => {
    const left = x(points[Math.max(0, first - 1)]);
    return shape('rect', {class: 'gap', x: left, width: x(points[last]) - left, y: y(top), height: y(0) - y(top)});
  });
  // The first point is given twice, so that a lone one shows as a dot.
  const lines = runs(point => valueOf(point) !== null).map(([first, last]) => shape('polyline', {
    points: [points[first], ...points.slice(first, last + 1)].map(point => [x(point), y(valueOf(point))]).join(' '),
  }));
  byId(id).replaceChildren(
      ...gaps, ...[0, top].map(level => shape('line', {x2: width, y1: y(level), y2: y(level)})), ...lines,
      shape('text', {x: width, y: 11, 'text-anchor': 'end'}, format(top)),
      shape('text', {y: height - 2}, `${MINUTES} min ago`),
      shape('text', {x: width, y: height - 2, 'text-anchor': 'end'}, 'now'));
  setText(byId(`${id}-now`), format(valueOf(points.at(-1))));
}

export function drawGraphs() {
  for (const [id, graph] of Object.entries(GRAPHS)) drawGraph(id, graph);
}
