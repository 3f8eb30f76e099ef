// Figures as text. A figure that is not known is null, and shows as a dash.

const orDash = format => value => value === null || value === undefined ? '–' : format(value);
const threeDigits = value => Number(value.toPrecision(3)).toLocaleString('en');

export const count = orDash(value => Math.round(value).toLocaleString('en'));
export const rate = orDash(value => value > 0 && value < 1 ? String(Number(value.toPrecision(1))) : count(value));
export const perSecond = orDash(value => `${rate(value)}/s`);
export const percent = orDash(part => `${(100 * part).toFixed(part > 0 && part < 0.01 ? 2 : 1)}%`);
export const delay = orDash(time => time < 1 ? `${Number((1000 * time).toPrecision(2))} ms` : `${threeDigits(time)} s`);
export const plural = (number, noun, nouns = `${noun}s`) => `${count(number)} ${number === 1 ? noun : nouns}`;

export const bytes = orDash(size => {
  const units = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB'];
  const power = Math.max(0, Math.floor(Math.log2(size) / 10));
  return `${threeDigits(size / 1024 ** power)} ${units[power]}`;
});

export function span(seconds) {
  if (seconds < 120) return `${count(Math.max(0, seconds))} s`;
  if (seconds < 2 * 3600) return `${count(seconds / 60)} min`;
  return seconds < 2 * 86400 ? `${count(seconds / 3600)} h` : `${count(seconds / 86400)} days`;
}

export function clock(epochSeconds) {
  const date = new Date(1000 * epochSeconds);
  const isToday = date.toDateString() === new Date().toDateString();
  const day = isToday ? '' : `${date.toLocaleDateString('en-GB', {day: 'numeric', month: 'short'})} `;
  return day + date.toLocaleTimeString('en-GB');
}

export function few(names) {
  return names.slice(0, 3).join(', ') + (names.length > 3 ? ` and ${count(names.length - 3)} more` : '');
}

// A key with nothing in it that the eye would miss.
export function visible(key) {
  return key.replaceAll(' ', '␣').replace(/[\p{C}\p{Z}]/gu, each => `\\u{${each.codePointAt(0).toString(16)}}`);
}
