// The plain tables that need no token: misses and refusals, events, users, the other proxies, and the fleet.

import {byId, fillTable, setText} from './dom.js';
import {sum} from './figures.js';
import {REFUSALS, USER_TROUBLES} from './findings.js';
import {bytes, clock, count, few, percent, rate, visible} from './format.js';

const MOST_USERS = 100;
const MOST_PROXIES = 100;
const PROXY_STYLES = {serving: 'good', silent: 'warn'};
const MISSES = {
  absent: 'Miss: no server has the key',
  floor: 'Miss: hidden by a floor',
  journal: 'Miss: hidden by the journal',
  in_doubt: 'Miss: a write is in doubt',
  backend_down: 'Miss: its backend is down',
  contested: 'Miss: proxies disagree on its backend',
  proxy: 'Miss: no pool, no lease, or no memory in the proxy',
};

function drawCauses({stats, grown, backends}) {
  const misses = Object.entries(MISSES).map(
      ([cause, text]) => ({text, now: grown.rate(each => each.misses[cause]), total: stats.misses[cause]}));
  const refusals = Object.entries(REFUSALS).map(([kind, text]) => {
    const refusers = backends.filter(backend => backend.refusals[kind] > 0);
    return {
      text: `${few(refusers.map(backend => backend.label))} refused ${text}`,
      now: sum(refusers.map(backend => backend.grown.rate(each => each.refusals[kind]))),
      total: sum(refusers.map(backend => backend.refusals[kind])),
    };
  });
  fillTable('causes', [...misses, ...refusals].filter(cause => cause.total > 0)
      .map(({text, now, total}) => [text, rate(now), count(total)]), 'None since the start.');
}

function drawUsers({stats, grown}) {
  const users = Object.entries(stats.users).map(([name, user]) => {
    const now = field => grown.rate(each => each.users[name]?.[field] ?? 0);
    const troubles = Object.entries(USER_TROUBLES).filter(([counter]) => now(counter) > 0);
    return {name, user, now, remark: troubles.map(([, {what}]) => `is ${what}`).join(', ')};
  }).sort((a, b) => Math.sign(b.remark.length) - Math.sign(a.remark.length) || b.now('requests') - a.now('requests'));
  byId('users-card').hidden = users.length === 0;
  setText(byId('users-title'), users.length > MOST_USERS ? `${MOST_USERS} of ${count(users.length)}, the busiest` : '');
  fillTable('users', users.slice(0, MOST_USERS).map(({name, user, now, remark}) => [
    visible(name), count(user.clients), rate(now('requests')), bytes(now('bytes_read')), bytes(now('bytes_written')),
    count(user.refusals), [remark, 'warn'],
  ]));
}

function drawProxies({stats, pools}) {
  const labelOf = (pool, {name}) => pools.length > 1 ? `${pool.name} / ${name}` : name;
  const proxies = pools.flatMap(pool => pool.proxies.map(proxy => ({...proxy, label: labelOf(pool, proxy)})))
      .sort((a, b) => b.contested_share - a.contested_share);
  // Once there it stays, so that a proxy that comes and goes moves nothing.
  if (proxies.length + stats.lost_proxies.length > 0) byId('proxies-card').hidden = false;
  const shown = proxies.slice(0, MOST_PROXIES);
  const tally = (shown.length < proxies.length ? `${shown.length} of ` : '') + count(proxies.length);
  setText(byId('proxies-title'), `${tally} · keys on which proxies disagree are contested, and miss`);
  const lost = stats.lost_proxies.map(({name, time}) => [name, [`lost at ${clock(time)}`, 'warn'], '', '', '']);
  fillTable('proxies', lost.concat(shown.map(({label, state, agrees, difference, contested_share: share}) => [
    label,
    [state, PROXY_STYLES[state] ?? 'quiet'],
    agrees ? ['agrees', 'good'] : ['disagrees', 'warn'],
    [agrees ? '' : percent(share), 'warn'],
    [difference ?? '', agrees ? 'quiet' : ''],
  ])), 'None now.');
}

function fileOf(member) {
  if (member.reload_error) return [`refused: ${member.reload_error}`, 'warn'];
  if (member.file_is_outdated) return ['outdated', 'warn'];
  return member.file_is_behind ? ['asks for a new layout', 'warn'] : ['in effect', 'quiet'];
}

function drawFleet({stats, fleet}) {
  byId('fleet-card').hidden = !('fleet_view' in stats);
  byId('members').classList.toggle('old', !fleet || fleet.trouble !== null);
  if (!fleet) return;
  setText(byId('fleet-title'), `${fleet.name}, at view ${fleet.view}${fleet.trouble ? ', as last seen' : ''}`);
  const missing = fleet.missing.map(({name, state}) => [name, [state, 'warn'], '', '', '']);
  fillTable('members', missing.concat(fleet.members.map(member => [
    member.name + (member.name === fleet.member ? ' (this one)' : ''),
    [member.state, member.state === 'serving' ? 'good' : 'quiet'],
    String(member.view || '–'),
    fileOf(member),
    [few(member.unreachable), 'bad'],
  ])));
}

export function drawTables(view) {
  drawCauses(view);
  drawUsers(view);
  drawProxies(view);
  drawFleet(view);
  fillTable('events', view.stats.events.map(({time, text, level}) => [
    [clock(time), 'quiet'], [text, level === 'warning' ? 'warn' : '']]), 'None since the start.');
}
