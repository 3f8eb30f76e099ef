// The verdict at the top of the page, and the findings behind it. The verdict leads to them from anywhere.

import {byId, fillChildren, fillLines, setText} from './dom.js';
import {countUp} from './findings.js';
import {bytes, clock, count, plural, span} from './format.js';

// Many systems draw no scroll bar until it is used.
function tellOfMore() {
  const {bottom} = byId('findings').getBoundingClientRect();
  const below = [...byId('findings').children].filter(item => item.getBoundingClientRect().bottom > bottom + 5);
  setText(byId('more-findings'), `${count(below.length)} more below`);
  byId('more-findings').hidden = below.length === 0;
}

function show(level, verdict, reasons, findings) {
  byId('top').className = level;
  setText(byId('verdict'), verdict);
  setText(byId('reasons'), reasons);
  document.title = `ketamux: ${verdict}`;
  fillChildren(byId('findings'), 'li', findings, (item, {level, title, detail, advice}) => {
    item.className = level;
    fillLines(item, 'p', [[title, 'title'], [detail, 'quiet'], [advice, 'advice']]);
  });
  tellOfMore();
}

export function drawStatus(view) {
  const {findings} = view;
  const titles = (...levels) => findings.filter(each => levels.includes(each.level)).map(each => each.title);
  const tell = (level, noun) => titles(level).length > 0 && plural(titles(level).length, noun);
  const verdict = [tell('bad', 'problem'), tell('warn', 'warning')].filter(Boolean).join(', ');
  const backends = view.pools.flatMap(pool => pool.backends);
  const tally = `${count(countUp(backends))} of ${plural(backends.length, 'backend')} up` +
                (view.pools.length > 1 ? ` in ${view.pools.length} pools` : '');
  if (verdict) show(findings[0].level, verdict, titles('bad', 'warn').join(' · '), findings);
  else show('good', 'All is well', [tally, ...titles('note')].join(' · '), findings);

  const {stats} = view;
  setText(byId('summary'), [stats.version, `up ${span(stats.uptime_seconds)}`, plural(stats.clients, 'client'),
                            `${bytes(stats.buffered_bytes)} buffered`].join(' · '));
  document.body.classList.remove('stale');
}

// `seenAt` is when the last figures came, or null.
export function drawSilence(seenAt) {
  const age = seenAt && `These figures are from ${clock(seenAt)}, ${span(Date.now() / 1000 - seenAt)} ago`;
  show('bad', 'The proxy is unreachable', age ?? 'It has given no figures yet', [{
    level: 'bad',
    title: 'Its admin port does not answer',
    detail: 'It may have stopped or be frozen, or the way from this browser may be cut',
    advice: 'Run ketamux status on its host, and read its log. This page keeps trying',
  }]);
  document.body.classList.add('stale');
}

byId('findings').onscroll = tellOfMore;
