// All text reaches the page through `textContent`, so nothing from the game can become markup.

/**
 * @template {HTMLElement} [T=HTMLElement]
 * @param {string} id
 * @param {new () => T} [type]
 * @returns {T}
 */
export function byId(id, type) {
  const element = document.getElementById(id);
  if (!(element instanceof (type ?? HTMLElement))) throw new Error(`the page has no #${id} of the right kind`);
  return /** @type {T} */ (element);
}

/**
 * Leaves unchanged text alone, so that it can be selected and is not read out again.
 * @param {Element | string} target an element, or its id
 * @param {string} text
 * @param {string} [className]
 */
export function write(target, text, className) {
  const element = typeof target === "string" ? byId(target) : target;
  if (element.textContent !== text) element.textContent = text;
  if (className !== undefined && element.className !== className) element.className = className;
}

/**
 * Shows a notice, or hides it when there is no text.
 * @param {string} id
 * @param {string} text
 */
export function notify(id, text) {
  write(id, text);
  byId(id).hidden = !text;
}

/**
 * A function that says how the last command went, in place of what it said before.
 * @param {string} prefix of the ids of its two places
 * @returns {(text: string, kind?: "notice" | "refusal") => void}
 */
export function teller(prefix) {
  return (text, kind = "notice") => {
    for (const id of ["notice", "refusal"]) notify(prefix + id, id === kind ? text : "");
  };
}

/**
 * Switches a button on or off. The attribute `disabled` would take the focus from it.
 * @param {string} id
 * @param {boolean} on
 */
export function enable(id, on) {
  if (byId(id).ariaDisabled !== String(!on)) byId(id).ariaDisabled = String(!on);
}

/**
 * @param {string} id a button's
 * @param {() => void} action done only while the button is on
 */
export function onPress(id, action) {
  byId(id).addEventListener("click", () => byId(id).ariaDisabled === "true" || action());
}

/**
 * Gives `parent` this many children, keeping those it has, so that focus and clicks survive an update.
 * @param {Element} parent
 * @param {number} count
 * @param {string} tag
 */
export function children(parent, count, tag) {
  while (parent.children.length > count) parent.lastElementChild?.remove();
  while (parent.children.length < count) parent.append(document.createElement(tag));
  return /** @type {HTMLElement[]} */ ([...parent.children]);
}

/**
 * Fills a list of choices. The choice stays with its value, wherever that goes.
 * @param {HTMLSelectElement} select
 * @param {[value: string, text: string][]} choices
 */
export function fillSelect(select, choices) {
  const chosen = select.value;
  children(select, choices.length, "option").forEach((option, index) => {
    const [value, text] = choices[index];
    if (option.getAttribute("value") !== value) option.setAttribute("value", value);
    write(option, text);
  });
  const index = Math.max(0, choices.findIndex(([value]) => value === chosen));
  if (select.selectedIndex !== index) select.selectedIndex = index;
}

/**
 * Fills a table's body with rows that end in a button. A row stays with its key, so a click never reaches another's button.
 * @param {string} id
 * @param {{key: string, cells: [text: string, className?: string][], action?: {text: string, label: string, press: () => void}}[]} rows
 */
export function fillActionTable(id, rows) {
  const body = /** @type {HTMLTableSectionElement} */ (byId(id));
  const known = new Map([...body.rows].map((row) => [row.dataset.key, row]));
  for (const [key, row] of known) if (!rows.some((wanted) => wanted.key === key)) row.remove();
  rows.forEach(({ key, cells, action }, index) => {
    const row = known.get(key) ?? document.createElement("tr");
    row.dataset.key = key;
    if (body.rows[index] !== row) body.insertBefore(row, body.rows[index] ?? null);
    const places = children(row, cells.length + 1, "td");
    cells.forEach((cell, column) => write(places[column], ...cell));
    const [button] = children(places[cells.length], action ? 1 : 0, "button");
    if (!action) return;
    write(button, action.text);
    button.ariaLabel = action.label;
    button.onclick = action.press;
  });
}

/**
 * Fills a table's body, and returns the cells.
 * @param {string} id
 * @param {[text: string, className?: string][][]} rows
 */
export function fillTable(id, rows) {
  return children(byId(id), rows.length, "tr").map((row, r) =>
    children(row, rows[r].length, "td").map((cell, c) => {
      write(cell, ...rows[r][c]);
      if (rows[r][c][0] && cell.title !== rows[r][c][0]) cell.title = rows[r][c][0];
      return cell;
    }),
  );
}
