// Lists what is wrong and what is under way, across all pools and the fleet.
//
// The proxy itself says what is wrong with its state. This adds the warnings that take rates, and notes that need no
// action. A finding has a `level`, a `title` that is short enough for the top of the page, a `detail`, an `advice`, and
// the `backends` that it puts in trouble.

import {ratio, sum} from './figures.js';
import {bytes, count, delay, few, percent, plural, span, visible} from './format.js';

const LEVELS = ['bad', 'warn', 'note', 'good'];

export const REFUSALS = {
  too_large: 'values too large for the server',
  out_of_memory: 'writes that it had no memory for',
  not_a_number: 'increments of what is no number',
  other: 'requests, for other reasons',
};
// An increment of what is no number is the client's own affair.
const REFUSAL_ADVICE = {
  too_large: 'Store smaller values, or raise memcached\'s -I',
  out_of_memory: 'Raise memcached\'s -m, or let it evict by dropping -M',
  other: 'ketamux tap shows which requests',
};
// By the counter that grows.
export const USER_TROUBLES = {
  refusals: {what: 'refused commands', advice: 'Mend its client, or widen its pools, prefixes or allow in access'},
  refused_clients: {what: 'refused connections', advice: 'Have it open fewer, or raise its clients in access'},
  rate_waits: {what: 'slowed by a rate limit', advice: 'Nothing fails. If it needs more, raise its rate in access'},
};

const finding = (level, title, detail = '', advice = '', backends = []) => ({level, title, detail, advice, backends});
const labels = found => few(found.map(each => each.label));
const subject = found => `${labels(found)} ${found.length === 1 ? 'is' : 'are'}`;
const isOut = backend => backend.state === 'drained' || backend.state === 'removed';
export const countUp = backends => backends.filter(backend => backend.state === 'up').length;

// One finding for all that pass the test.
function* about(all, test, describe) {
  const found = all.filter(test);
  if (found.length > 0) yield describe(found);
}

function* ofProxy({stats, fleet}) {
  for (const each of [...stats.findings, ...fleet?.findings ?? []]) {
    yield {...each, level: each.level === 'problem' ? 'bad' : 'warn'};
  }
}

function* ofBackends({backends}) {
  yield* about(backends, each => each.isSlow, found => finding(
      'warn', `${subject(found)} slow`, `A typical reply takes ${few(found.map(each => delay(each.median)))}`,
      'Look for a hot key or large values there, and at its host. A drain takes it out of the way', found));
  for (const [kind, advice] of Object.entries(REFUSAL_ADVICE)) {
    yield* about(backends, backend => backend.grown.of(each => each.refusals[kind]) > 0, found => finding(
        'warn', `${labels(found)} refused ${REFUSALS[kind]}`, '', advice, kind === 'out_of_memory' ? found : []));
  }
  yield* about(backends, each => each.safe_to_stop && each.answers, found => finding(
      'note', `${subject(found)} safe to stop`));
}

function progress(pool) {
  if (pool.move_waits_for) return 'The copier waits';
  if (pool.move_items_checked === 0) return 'The copier is listing the keys';
  return `${plural(pool.move_items, 'item')} of ${bytes(pool.move_bytes)} moved; about ` +
      `${plural(pool.move_items_left, 'item')}, ${bytes(pool.move_bytes_left)} and ` +
      `${span(pool.move_seconds_left)} to go`;
}

function warmUp(pool) {
  const needed = [...pool.leaving, ...pool.backends].filter(backend => isOut(backend) && !backend.safe_to_stop);
  const keep = needed.length > 0 ? `Keep ${few(needed.map(backend => backend.name))} running until safe to stop` : '';
  const rest = pool.is_moving ? progress(pool) :
      `At least ${span(pool.warm_up_seconds_left)} to go, ${plural(pool.warm_up_copies, 'item')} copied`;
  return finding('note', `Pool ${pool.name} is warming up`, rest, keep);
}

function mirroring({name, mirror}) {
  const mean = total => delay(mirror.pairs > 0 ? total / mirror.pairs : null);
  return finding('good', `Pool ${name} is mirrored to ${mirror.pool}`,
      `Since the start, hit ratio ${percent(ratio(mirror.hits, mirror.misses))} there and ` +
      `${percent(ratio(mirror.main_hits, mirror.main_misses))} here, mean latency ` +
      `${mean(mirror.latency_sum_seconds)} there and ${mean(mirror.main_latency_sum_seconds)} here. ` +
      `${plural(mirror.requests, 'request')}, ${count(mirror.dropped)} dropped, ${plural(mirror.errors, 'error')}`);
}

function tally(pool) {
  return [
    `${count(countUp(pool.backends))} of ${plural(pool.backends.length, 'backend')} up`,
    pool.replicas > 1 && `${pool.has_all_copies ? '' : 'not yet '}${pool.replicas} copies of each key`,
    pool.other_proxies > 0 && plural(pool.other_proxies, 'other proxy', 'other proxies'),
    'backlog_keys' in pool && `${plural(pool.forwarded_writes, 'write')} of this region delivered`,
  ].filter(Boolean).join(', ');
}

function* ofPools({pools}) {
  for (const pool of pools) {
    yield finding('good', `Pool ${pool.name}`, tally(pool));
    if (pool.is_settling && pool.contested_share > 0) {
      yield finding('note', `Pool ${pool.name} is changing its ring`,
                    `${percent(pool.contested_share)} of the keys miss for a moment`);
    }
    if (pool.warm_up_seconds_left > 0) {
      yield warmUp(pool);
    } else if (pool.is_moving) {
      yield finding('note', `Pool ${pool.name} is refilling its replicas`, progress(pool), 'Restart no backend yet');
    }
    if (pool.mirror) yield mirroring(pool);
  }
}

function* ofTraffic({stats, grown}) {
  const slow = grown.of(each => each.slow_requests);
  // A slow get counts once for each key, so the keys belong in the measure.
  if (slow > grown.of(each => each.requests + each.gets) / 100) {
    yield finding('warn', 'Many requests are slow', `${plural(slow, 'request')} in the last ${span(grown.seconds)}`,
                  'See under Slow requests whether they share a backend, a client or a size');
  }
  if (grown.of(each => each.flushes) > 0) {
    yield finding('note', 'The cache was flushed', 'Flushes and changes, below, says by whom');
  }
  const users = Object.keys(stats.users).map(name => ({name, label: visible(name)}));
  for (const [counter, {what, advice}] of Object.entries(USER_TROUBLES)) {
    const growthOf = ({name}) => grown.of(each => each.users[name]?.[counter] ?? 0);
    yield* about(users, user => growthOf(user) > 0, found => finding(
        'warn', `${found.length === 1 ? 'User' : 'Users'} ${subject(found)} ${what}`,
        `${plural(sum(found.map(growthOf)), 'time')} in the last ${span(grown.seconds)}`, advice));
  }
}

function* ofFleet({stats, fleet}) {
  if (!stats.fleet_has_lease || stats.fleet_is_refused) return;
  if (!fleet || fleet.trouble) {
    return yield finding('warn', 'The state of the fleet is not known', fleet?.trouble ?? 'Its store has yet to answer',
                         'If this lasts, check the store');
  }
  const serving = fleet.members.filter(member => member.state === 'serving').length;
  yield finding('good', `Fleet ${fleet.name}`,
                `${count(serving)} of ${plural(fleet.members.length + fleet.missing.length, 'member')} serving`);
}

// The gravest come first.
export function findingsOf(view) {
  return [ofProxy, ofPools, ofBackends, ofTraffic, ofFleet].flatMap(check => [...check(view)])
      .sort((a, b) => LEVELS.indexOf(a.level) - LEVELS.indexOf(b.level));
}

// Gives each backend that a finding names the gravest such level, as its `trouble`.
export function markTrouble({findings, backends}) {
  const keyOf = ({pool, name}) => JSON.stringify([pool, name]);
  const levels = new Map(findings.flatMap(each => each.backends.map(one => [keyOf(one), each.level])).reverse());
  for (const backend of backends) backend.trouble = levels.get(keyOf(backend));
}
