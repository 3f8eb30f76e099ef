// Decides what is wrong, across all pools and the fleet.
//
// A finding has a `level`, a `title` that is short enough for the top of the page, and a `detail`.

import {ratio, sum} from './figures.js';
import {bytes, count, delay, few, percent, plural, span} from './format.js';

const LEVELS = ['bad', 'warn', 'note', 'good'];
const LATE_BACKLOG_SECONDS = 5;
const CERTIFICATE_WARNING_SECONDS = 14 * 86400;

export const REFUSALS = {
  too_large: 'values too large for the server',
  out_of_memory: 'writes that it had no memory for',
  not_a_number: 'increments of what is no number',
  other: 'requests, for other reasons',
};

const finding = (level, title, detail = '') => ({level, title, detail});
const labels = backends => few(backends.map(backend => backend.label));
const subject = backends => `${labels(backends)} ${backends.length === 1 ? 'is' : 'are'}`;
const isOut = backend => backend.state === 'drained' || backend.state === 'removed';
export const countUp = backends => backends.filter(backend => backend.state === 'up').length;

// One finding for all the backends that pass the test.
function* about(backends, test, describe) {
  const found = backends.filter(test);
  if (found.length > 0) yield describe(found);
}

function* ofHealth({backends}) {
  const causes = found => few([...new Set(found.map(backend => backend.last_error).filter(Boolean))]);
  yield* about(backends, each => each.state === 'down', found => finding(
      'bad', `${subject(found)} down`, causes(found)));
  yield* about(backends, each => each.state === 'up' && !each.answers && each.last_error, found => finding(
      'warn', `${subject(found)} in service, but silent here`, causes(found)));
  yield* about(backends, each => each.state === 'recovering', found => finding(
      'warn', `${subject(found)} recovering`, `Keys to delete: ${count(sum(found.map(each => each.journal_keys)))}`));
  yield* about(backends, each => each.isSlow, found => finding(
      'warn', `${subject(found)} slow`, `A typical reply takes ${few(found.map(each => delay(each.median)))}`));
  yield* about(backends, ({server}) => server && server.curr_connections > 0.9 * server.max_connections,
               found => finding('warn', `${subject(found)} short of connections`, 'Raise memcached\'s -c'));
  yield* about(backends, each => isOut(each) && !each.safe_to_stop && !each.answers, found => finding(
      'warn', `${subject(found)} silent before the warm-up's end`, 'Keys that were not yet copied will miss'));
  yield* about(backends, each => each.safe_to_stop && each.answers, found => finding(
      'note', `${subject(found)} safe to stop`));
}

function* ofRefusals({backends}) {
  for (const [kind, what] of Object.entries(REFUSALS)) {
    // That one is the client's own affair.
    if (kind === 'not_a_number') continue;
    yield* about(backends, backend => backend.grown.of(each => each.refusals[kind]) > 0,
                 found => finding('warn', `${labels(found)} refused ${what}`));
  }
}

function* ofFallbacks({backends}) {
  const remedies = new Map(backends.flatMap(backend => backend.fallbacks).map(({cause, remedy}) => [cause, remedy]));
  for (const [cause, remedy] of remedies) {
    yield* about(backends, backend => backend.fallbacks.some(each => each.cause === cause),
                 found => finding('warn', `Fallback for ${labels(found)}`, `${cause}. Remedy: ${remedy}`));
  }
}

function progress(pool) {
  if (pool.move_waits_for) return `The copier waits: ${pool.move_waits_for}`;
  if (pool.move_items_checked === 0) return 'The copier is listing the keys';
  return `${plural(pool.move_items, 'item')} of ${bytes(pool.move_bytes)} moved; about ` +
      `${plural(pool.move_items_left, 'item')}, ${bytes(pool.move_bytes_left)} and ${span(pool.move_seconds_left)} to go`;
}

function warmUp(pool) {
  const needed = [...pool.leaving, ...pool.backends].filter(backend => isOut(backend) && !backend.safe_to_stop);
  const keep = needed.length > 0 ? `. Keep ${few(needed.map(backend => backend.name))} running until then` : '';
  const rest = pool.is_moving ? progress(pool) :
                                `${span(pool.warm_up_seconds_left)} to go, ${plural(pool.warm_up_copies, 'item')} copied`;
  return finding('note', `Pool ${pool.name} is warming up`, rest + keep);
}

function* ofMoves(pool) {
  if (pool.warm_up_seconds_left > 0) {
    yield warmUp(pool);
  } else if (pool.is_moving) {
    yield finding('note', `Pool ${pool.name} is refilling its replicas`, `${progress(pool)}. Restart no backend yet`);
  }
  for (const [name, cause] of Object.entries(pool.move_left_behind)) {
    yield finding('warn', `${name} keeps idle items`, `They miss once the warm-up is over: ${cause}`);
  }
}

function mirroring({name, mirror}) {
  const mean = total => delay(mirror.pairs > 0 ? total / mirror.pairs : null);
  return finding('good', `Pool ${name} is mirrored to ${mirror.pool}`,
      `Since the start, hit ratio ${percent(ratio(mirror.hits, mirror.misses))} there and ` +
      `${percent(ratio(mirror.main_hits, mirror.main_misses))} here, mean latency ` +
      `${mean(mirror.latency_sum_seconds)} there and ${mean(mirror.main_latency_sum_seconds)} here. ` +
      `${plural(mirror.requests, 'request')}, ${count(mirror.dropped)} dropped, ${plural(mirror.errors, 'error')}`);
}

function backlog({name, backlog_keys: keys, backlog_age_seconds: age, backlog_needs_flush: isLost, ...pool}) {
  if (age < LATE_BACKLOG_SECONDS && !isLost) {
    return finding('good', `Pool ${name} gets this region's writes`, `${count(pool.forwarded_writes)} so far`);
  }
  const owed = isLost ? 'Keys were lost, so it is flushed once it answers' : `${plural(keys, 'key')} to deliver`;
  return finding('warn', `Pool ${name} is ${span(age)} behind`,
      `${owed}. Its clients may read old values. Mend the way to it: ${pool.backlog_trouble ?? 'it is slow'}`);
}

function disagreement({name, proxies, contested_share: share}) {
  const keys = `${percent(share)} of the keys in pool ${name}`;
  const others = proxies.filter(proxy => !proxy.agrees);
  if (others.length === 0) {
    return finding('warn', `${keys} are contested`, 'They miss until the latest change of the ring has settled');
  }
  const causes = [...new Set(others.map(proxy => proxy.difference).filter(Boolean))].map(
      cause => `${few(others.filter(proxy => proxy.difference === cause).map(proxy => proxy.name))}: ${cause}. `);
  return finding('warn', `Proxies disagree on ${keys}`,
      `${causes.join('')}These keys miss. If it lasts, give all the same file, or another cache its own cache_name`);
}

function* ofPools({pools}) {
  for (const pool of pools) {
    const up = countUp(pool.backends);
    const tally = `${count(up)} of ${plural(pool.backends.length, 'backend')} up`;
    const copies = pool.replicas > 1 ? `, ${pool.replicas} copies of each key` : '';
    const others = pool.other_proxies > 0 ? `, ${plural(pool.other_proxies, 'other proxy', 'other proxies')}` : '';
    if (up === 0) {
      yield finding('bad', `Pool ${pool.name} has no backend up`);
    } else if (!pool.has_lease) {
      yield finding('bad', `Pool ${pool.name} has no lease`,
                    'It serves nothing until it has read the other proxies\' notices on its backends');
    } else {
      yield finding('good', `Pool ${pool.name}`, tally + copies + others);
    }
    if (pool.contested_share > 0) yield disagreement(pool);
    yield* ofMoves(pool);
    if ('backlog_keys' in pool) yield backlog(pool);
    if (pool.mirror) yield mirroring(pool);
  }
}

function* ofTraffic({grown}) {
  const lately = (name, noun) => `${plural(grown.of(stats => stats[name]), noun)} in the last ${span(grown.seconds)}`;
  const grew = (name, least = 0) => grown.of(stats => stats[name]) > least;
  if (grew('failed_requests')) yield finding('bad', 'Requests fail', lately('failed_requests', 'request'));
  if (grew('refused_clients')) yield finding('bad', 'Clients are turned away', lately('refused_clients', 'connection'));
  if (grew('expired_waits')) yield finding('warn', 'Requests waited too long', lately('expired_waits', 'time'));
  if (grew('failed_logins')) yield finding('warn', 'Logins fail', lately('failed_logins', 'login'));
  // A slow get counts once for each key, so the keys belong in the measure.
  if (grew('slow_requests', grown.of(stats => stats.requests + stats.gets) / 100)) {
    yield finding('warn', 'Many requests are slow', lately('slow_requests', 'request'));
  }
  if (grew('flushes')) yield finding('note', 'The cache was flushed', 'Flushes and changes, below, says by whom');
}

function* ofProxy({stats}) {
  if (stats.reload_error) yield finding('bad', 'The last reload was refused', stats.reload_error);
  if (stats.failing_discoveries > 0) yield finding('warn', 'Discovery fails', 'The backends may be out of date');
  if (stats.buffered_bytes > 0.75 * stats.memory_limit_bytes) {
    yield finding('warn', 'The proxy is short of memory', 'Clients are slowed down at limits.memory');
  }
  const left = stats.certificate_seconds_left;
  if (left <= 0) yield finding('bad', 'A certificate has expired');
  else if (left < CERTIFICATE_WARNING_SECONDS) yield finding('warn', `A certificate expires in ${span(left)}`);
}

function* ofFleet({stats, fleet}) {
  if (!('fleet_view' in stats)) return;
  if (!fleet) return yield finding('warn', 'The state of the fleet is not known');
  // What it last read of the members may be long out of date.
  if (fleet.trouble) return yield finding('warn', 'This member has trouble with its fleet', fleet.trouble);
  if (fleet.waiting) yield finding('warn', 'A fleet change waits', `${fleet.waiting}: ${few(fleet.waiting_for)}`);
  const members = fleet.members.map(member => ({...member, label: member.name}));
  yield* about(members, each => each.unreachable.length > 0, found => finding(
      'warn', `${labels(found)} cannot reach ${few([...new Set(found.flatMap(each => each.unreachable))])}`));
  yield* about(members, each => each.file_is_behind, found => finding(
      'warn', `The file of ${labels(found)} differs from the fleet's`));
  const serving = members.filter(member => member.state === 'serving').length;
  yield finding('good', `Fleet ${fleet.name}`, `${count(serving)} of ${plural(members.length, 'member')} serving`);
}

// The gravest come first.
export function findingsOf(view) {
  return [ofPools, ofHealth, ofTraffic, ofFleet, ofProxy, ofRefusals, ofFallbacks].flatMap(check => [...check(view)])
      .sort((a, b) => LEVELS.indexOf(a.level) - LEVELS.indexOf(b.level));
}
