// Figures as text. A figure that is not known is null, and shows as a dash.

const orDash = format => value => value === null || value === undefined ? '–' : format(value);
const threeDigits = value => Number(value.toPrecision(3)).toLocaleString('en');

export const count = orDash(value => Math.round(value).toLocaleString('en'));
export const rate = orDash(value => value > 0 && value < 1 ? String(Number(value.toPrecision(1))) : count(value));
export const perSecond = orDash(value => `${rate(value)}/s`);
export const percent = orDash(part => `${(100 * part).toFixed(part > 0 && part < 0.01 ? 2 : 1)}%`);
export const delay = orDash(time => time < 1 ? `${threeDigits(1000 * time)} ms` : `${threeDigits(time)} s`);
export const plural = (number, noun, nouns = `${noun}s`) => `${count(number)} ${count(number) === '1' ? noun : nouns}`;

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

export const hexOf = (octets, prefix) => octets.map(each => prefix + each.toString(16).padStart(2, '0')).join('');
const utf8 = text => [...new TextEncoder().encode(text)];
const escapeUnseen = text => text.replace(/[\p{C}\p{Z}]/gu, each => hexOf(utf8(each), '\\x'));

// A key with nothing in it that the eye would miss.
export const visible = key => escapeUnseen(key.replaceAll(' ', '␣'));

// The bytes of a key as it is typed, where \xNN stands for one. Any other backslash is itself, as in PHP's class names.
export function bytesOfKey(text) {
  return text.split(/\\x([0-9a-fA-F]{2})/).flatMap((part, i) => i % 2 === 0 ? utf8(part) : [parseInt(part, 16)]);
}

// What to type for the key with these bytes.
export function spellKey(hex) {
  const octets = hex.match(/../g).map(pair => parseInt(pair, 16));
  const guard = text => text.replace(/\\(?=x[0-9a-fA-F]{2})/g, '\\x5c');
  try {
    return escapeUnseen(guard(new TextDecoder('utf-8', {fatal: true, ignoreBOM: true}).decode(new Uint8Array(octets))));
  } catch {
    return guard(String.fromCharCode(...octets)).replace(/[^!-~]/g, each => hexOf([each.charCodeAt(0)], '\\x'));
  }
}
