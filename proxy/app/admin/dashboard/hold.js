// Keeps a table's rows in their places while someone may be aiming at one, and says so once they are out of order.

import {element} from './dom.js';

const AFTER_TOUCH_MS = 3000;

// What was tapped last goes on matching :hover, though the finger has long left.
let touch = null;
for (const type of ['pointerdown', 'pointermove']) {
  document.addEventListener(type, (/** @type {PointerEvent} */ event) => {
    touch = event.pointerType === 'touch' ? {time: Date.now(), target: event.target} : null;
  });
}

export class Hold {
  ids = [];

  constructor(body) {
    this.body = body;
    this.sign = body.closest('section').appendChild(element('p', 'sign held', 'Order held while you are in the table'));
    this.sign.hidden = true;
  }

  isAimedAt() {
    const isPointedAt = touch ? this.body.contains(touch.target) && Date.now() - touch.time < AFTER_TOUCH_MS :
                                this.body.matches(':hover');
    return isPointedAt || this.body.querySelector(':focus-visible') || document.querySelector('dialog[open]');
  }

  // The rows to show in place of the wanted ones. If a person `isAsking` for those, they are not held back.
  arrange(wanted, isAsking = false) {
    if (isAsking || this.ids.length === 0 || !this.isAimedAt()) this.ids = wanted;
    this.sign.hidden = JSON.stringify(this.ids) === JSON.stringify(wanted);
    return this.ids;
  }
}
