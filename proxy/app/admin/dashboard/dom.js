// Makes and updates nodes. Names, keys and errors only ever become text nodes.

/** @returns {any} */
export const byId = id => document.getElementById(id);

export function element(tag, className = '', textContent = '') {
  return Object.assign(document.createElement(tag), {className, textContent});
}

export function shape(tag, attributes, text = '') {
  const node = document.createElementNS('http://www.w3.org/2000/svg', tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return node;
}

// What has not changed is left alone, so that a selection lasts and a screen reader does not repeat it.
export function setText(node, text, className = node.className) {
  if (node.textContent !== text) node.textContent = text;
  if (node.className !== className) node.className = className;
}

export function fillChildren(parent, tag, items, fill) {
  items.forEach((item, i) => fill(parent.children[i] ?? parent.appendChild(element(tag)), item, i));
  while (parent.children.length > items.length) parent.lastChild.remove();
}

// A line is a text and, if it needs one, a class.
export function fillLines(parent, tag, lines) {
  fillChildren(parent, tag, lines, (node, [text, style = '']) => setText(node, text, style));
}

// A cell takes its heading's class, and its text as a label for screens that are too narrow for columns.
export function dressCell(cell, style = '') {
  const heading = cell.closest('table').tHead.rows[0].cells[cell.cellIndex];
  cell.dataset.label ??= heading.textContent;
  cell.className = `${heading.className} ${style}`.trim();
}

function fillButton(cell, text, onclick) {
  const button = cell.firstElementChild ?? cell.appendChild(Object.assign(element('button', 'link'), {tabIndex: -1}));
  setText(button, text);
  button.onclick = onclick;
}

// Each cell is a text, or a text and a class, or those and what a click on it does.
export function fillTable(id, rows, whenEmpty = '') {
  fillChildren(byId(id), 'tr', rows, (row, cells) => fillChildren(row, 'td', cells, (cell, content) => {
    const [text, style, onclick] = [content].flat();
    dressCell(cell, style);
    if (onclick) fillButton(cell, text, onclick);
    else setText(cell, text);
  }));
  const table = byId(id).closest('table');
  table.hidden = rows.length === 0;
  const note = table.nextElementSibling ?? table.parentNode.appendChild(element('p', 'empty'));
  setText(note, rows.length === 0 ? whenEmpty : '');
}

// Makes a table one stop for the Tab key, in which the arrows move between its buttons. Gives a function to call when
// its rows have changed.
export function walkByArrows(body) {
  const buttons = () => [...body.querySelectorAll('button:enabled')];
  const stopAt = chosen => buttons().forEach(button => button.tabIndex = button === chosen ? 0 : -1);
  body.addEventListener('focusin', event => stopAt(event.target));
  body.onkeydown = event => {
    const all = buttons();
    const here = all.indexOf(event.target);
    const next = all[{ArrowDown: here + 1, ArrowUp: here - 1, Home: 0, End: all.length - 1}[event.key]];
    if (!next) return;
    event.preventDefault();
    next.focus();
  };
  return () => stopAt(buttons().find(button => button.tabIndex === 0) ?? buttons()[0]);
}

// Each option is a value and its text.
export function fillChoice(choice, options) {
  const chosen = choice.value;
  if (JSON.stringify([...choice.options].map(({value, text}) => [value, text])) === JSON.stringify(options)) return;
  choice.replaceChildren(...options.map(([value, text]) => new Option(text, value, false, value === chosen)));
}
