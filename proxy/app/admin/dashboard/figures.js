// Turns the counters of successive /stats into rates, ratios and percentiles.

const WINDOW_SECONDS = 10;
const MOST_ERROR = 0.19;
const SLOW = {seconds: 0.01, timesOthers: 5, replies: 3};

export const sum = values => values.reduce((total, each) => total + each, 0);
export const ratio = (hits, misses) => hits + misses > 0 ? hits / (hits + misses) : null;

// It interpolates within the bucket. But the replies may all lie at one edge of that, so where the bucket is narrow
// enough, the estimate stays within MOST_ERROR of both.
export function percentile(part, counts, bounds) {
  let left = part * sum(counts);
  if (left === 0) return null;
  const bucket = counts.findIndex(each => (left -= each) <= 0);
  const [low, high] = [bounds[bucket - 1] ?? 0, bounds[bucket] ?? bounds.at(-1)];
  const estimate = high + (high - low) * left / counts[bucket];
  const [least, most] = [(1 - MOST_ERROR) * high, (1 + MOST_ERROR) * low];
  return least <= most ? Math.min(most, Math.max(least, estimate)) : estimate;
}

// How an object's counters grew. With nothing to compare them with, a rate is not known.
function growth(now, before, seconds) {
  const of = read => before ? Math.max(0, read(now) - read(before)) : 0;
  return {seconds, of, rate: read => before && seconds > 0 ? of(read) / seconds : null};
}

const latencies = (backend, grown) => backend.latency.counts.map((_, i) => grown.of(each => each.latency.counts[i]));

function listBackends(stats) {
  const hasPools = Object.keys(stats.pools).length > 1;
  return Object.entries(stats.pools).flatMap(([pool, {backends, leaving}]) => {
    const removed = leaving.map(backend => ({...backend, state: 'removed'}));
    return [...Object.values(backends), ...removed].map((backend, index) => ({
      ...backend, pool, index,
      id: JSON.stringify([pool, backend.name, backend.address]),
      label: hasPools ? `${pool} / ${backend.name}` : backend.name,
    }));
  });
}

// A server's own figures are read at a slower pace, so they have a clock of their own.
function evictionRate({server}, before) {
  const earlier = before?.server;
  return server && growth(server, earlier, server.uptime - earlier?.uptime).rate(each => each.evictions);
}

function addRates(backend, before, seconds, bounds) {
  const grown = growth(backend, before, seconds);
  const counts = latencies(backend, grown);
  return {
    ...backend, grown,
    hitRatio: ratio(grown.of(each => each.hits), grown.of(each => each.misses)),
    median: percentile(0.5, counts, bounds),
    p99: percentile(0.99, counts, bounds),
    evictionRate: evictionRate(backend, before),
  };
}

// By medians, so that one large value or one pause accuses nobody.
function markSlow(backends) {
  const busy = backends.filter(backend => backend.grown.of(each => each.replies) >= SLOW.replies);
  const usual = busy.map(backend => backend.median).sort((a, b) => a - b)[Math.floor((busy.length - 1) / 2)];
  for (const backend of busy) {
    backend.isSlow = backend.state === 'up' && backend.median > Math.max(SLOW.seconds, SLOW.timesOthers * usual);
  }
}

// The graphs' next point, over the time since the last sample.
function pointOf(sample, last) {
  if (!last) return null;
  const seconds = sample.time - last.time;
  const grown = growth(sample.stats, last.stats, seconds);
  const each = [...sample.backends.values()].map(
      now => latencies(now, growth(now, last.backends.get(now.id), seconds)));
  const counts = (each[0] ?? []).map((_, i) => sum(each.map(buckets => buckets[i])));
  return {
    rate: grown.rate(stats => stats.requests),
    hits: ratio(grown.of(stats => stats.get_hits), grown.of(stats => stats.get_misses)),
    latency: percentile(0.99, counts, sample.stats.latency_bounds_seconds),
    errors: grown.rate(stats => stats.failed_requests),
  };
}

// Its start is the same in all of a process's answers, but for the rounding of the uptime.
function isOtherProcess(stats, last) {
  const startOf = each => each.clock_seconds - each.uptime_seconds;
  return Math.abs(startOf(stats) - startOf(last)) > 1.5 || stats.connections < last.connections;
}

export class Figures {
  samples = [];

  // After a gap, so that no rate is an average across it.
  forget() {
    this.samples = [];
  }

  // By the proxy's clock, since an answer may have been held up before or after its figures were read.
  add(stats) {
    const time = stats.clock_seconds;
    const last = this.samples.at(-1)?.stats;
    if (last && isOtherProcess(stats, last)) this.forget();
    const sample = {stats, time, backends: new Map(listBackends(stats).map(backend => [backend.id, backend]))};
    const point = pointOf(sample, this.samples.at(-1));
    while (this.samples.length > 1 && time - this.samples[1].time >= WINDOW_SECONDS) this.samples.shift();
    const first = this.samples[0];
    this.samples.push(sample);

    const seconds = first ? time - first.time : 0;
    const backends = [...sample.backends.values()].map(
        backend => addRates(backend, first?.backends.get(backend.id), seconds, stats.latency_bounds_seconds));
    const pools = Object.entries(stats.pools).map(([name, pool]) => ({
      ...pool, name,
      backends: backends.filter(backend => backend.pool === name && backend.state !== 'removed'),
      leaving: backends.filter(backend => backend.pool === name && backend.state === 'removed'),
    }));
    for (const pool of pools) markSlow(pool.backends);
    return {stats, pools, backends, point, grown: growth(stats, first?.stats, seconds)};
  }
}
