// Shows dialogs, and keeps one gesture from working both a dialog and what is behind it.

const DOUBLE_TAP = {ms: 600, pixels: 40};

let lastTap = null;

// Resolves to the value that it is closed with.
export function show(dialog) {
  dialog.returnValue = '';
  dialog.showModal();
  return new Promise(resolve => dialog.addEventListener('close', () => resolve(dialog.returnValue), {once: true}));
}

function swallow(event) {
  event.preventDefault();
  event.stopPropagation();
}

// The second half of a double tap was not meant for what the first has brought under the finger.
document.addEventListener('click', event => {
  if (event.detail === 0) return;  // by a key
  const tap = {time: event.timeStamp, x: event.x, y: event.y, dialog: document.querySelector('dialog[open]')};
  const isDouble = lastTap && tap.time - lastTap.time < DOUBLE_TAP.ms &&
                   Math.hypot(tap.x - lastTap.x, tap.y - lastTap.y) < DOUBLE_TAP.pixels;
  if (isDouble && tap.dialog !== lastTap.dialog) swallow(event);
  else lastTap = tap;
}, {capture: true});

document.addEventListener('keydown', event => event.repeat && event.key === 'Enter' && swallow(event), {capture: true});
