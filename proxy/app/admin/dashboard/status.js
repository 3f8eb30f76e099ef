// The verdict at the top of the page, and the findings behind it. Both have a fixed height, so nothing below moves.

import {byId, fillChildren, fillLines, setText} from './dom.js';
import {countUp, findingsOf} from './findings.js';
import {bytes, clock, count, plural, span} from './format.js';

function showVerdict(level, verdict, reasons) {
  byId('top').className = level;
  setText(byId('verdict'), verdict);
  setText(byId('reasons'), reasons);
  document.title = `ketamux: ${verdict}`;
}

export function drawStatus(view) {
  const findings = findingsOf(view);
  const titles = (...levels) => findings.filter(each => levels.includes(each.level)).map(each => each.title);
  const problems = titles('bad', 'warn');
  const backends = view.pools.flatMap(pool => pool.backends);
  const tally = `${count(countUp(backends))} of ${plural(backends.length, 'backend')} up` +
                (view.pools.length > 1 ? ` in ${view.pools.length} pools` : '');
  if (problems.length > 0) showVerdict(findings[0].level, plural(problems.length, 'problem'), problems.join(' · '));
  else showVerdict('good', 'All is well', [tally, ...titles('note')].join(' · '));

  fillChildren(byId('findings'), 'li', findings, (item, {level, title, detail}) => {
    item.className = level;
    fillLines(item, 'span', [[title, 'title'], [detail && ` ${detail}`, 'quiet']]);
  });
  const {stats} = view;
  setText(byId('summary'), [stats.version, `up ${span(stats.uptime_seconds)}`, plural(stats.clients, 'client'),
                            `${bytes(stats.buffered_bytes)} buffered`].join(' · '));
  document.body.classList.remove('stale');
}

// `seenAt` is when the last figures came, or null.
export function drawSilence(seenAt) {
  const age = seenAt && `These figures are from ${clock(seenAt)}, ${span(Date.now() / 1000 - seenAt)} ago`;
  showVerdict('bad', 'The proxy is unreachable', age ?? 'It has given no figures yet');
  document.body.classList.add('stale');
}
