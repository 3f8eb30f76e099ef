// Polls the admin port, hands the figures to each part of the page, and notices when they stop coming.

import {get} from './api.js';
import {drawBackends} from './backends.js';
import {Figures} from './figures.js';
import {findingsOf, markTrouble} from './findings.js';
import {addPoint, drawGraphs} from './graphs.js';
import {drawKeys} from './keys.js';
import {drawRing} from './ring.js';
import {drawSilence, drawStatus} from './status.js';
import {drawTables} from './tables.js';
import {drawTraffic} from './traffic.js';

const PAUSE_MS = {least: 1000, most: 10000, traffic: 2000};
const GRACE_MS = 3000;
const FLEET_WAIT_MS = 500;
const COSTS_KEPT = 8;

const figures = new Figures();
const sleep = ms => new Promise(resolve => setTimeout(resolve, ms));
let seenAt = null;
let dueAt = Date.now() + GRACE_MS;
let costs = [0];
let fleet = null;
let fleetCall = null;

function noteSilence() {
  figures.forget();
  addPoint(null);
  drawGraphs();
  drawSilence(seenAt);
}

// It waits for the fleet's store, which must not hold up the other figures.
function refreshFleet() {
  fleetCall ??= get('fleet').catch(() => null).then(answer => {
    fleet = answer;
    fleetCall = null;
  });
  return Promise.race([fleetCall, sleep(FLEET_WAIT_MS)]);
}

function draw(stats) {
  const view = {...figures.add(stats), fleet, findings: []};
  view.findings = findingsOf(view);
  markTrouble(view);
  addPoint(view.point);
  for (const part of [drawGraphs, drawStatus, drawRing, drawBackends, drawKeys, drawTables]) part(view);
}

// With many backends the figures are costly at both ends, so the pause grows with the time that they take.
async function poll() {
  const start = performance.now();
  const stats = await get('stats').catch(() => null);
  if (stats) costs = [...costs, performance.now() - start].slice(-COSTS_KEPT);
  // A slow answer among quick ones was a stall, and must not make the page patient with the next.
  const cost = Math.min(...costs);
  const pause = Math.min(PAUSE_MS.most, Math.max(PAUSE_MS.least, 10 * cost));
  if (stats && 'fleet_view' in stats) await refreshFleet();
  setTimeout(poll, pause);
  if (!stats) return noteSilence();
  // The browser may have slept, and the watch below with it.
  if (Date.now() > dueAt) noteSilence();
  seenAt = Date.now() / 1000;
  dueAt = Date.now() + pause + 2 * cost + GRACE_MS;
  draw(stats);
}

async function pollTraffic() {
  if (!document.hidden) await drawTraffic();
  setTimeout(pollTraffic, PAUSE_MS.traffic);
}

// A proxy that hangs fails no call for a long time. In a hidden tab, it is the polls that are held back.
setInterval(() => Date.now() > dueAt && !document.hidden && noteSilence(), PAUSE_MS.least);
addEventListener('resize', drawGraphs);
poll();
pollTraffic();
