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
