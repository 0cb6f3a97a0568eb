// The header's fields. Each gives the keys back to the game when it is done with.

/** How long typing rests before the name is applied. */
const TYPING_MS = 400;
const MAX_GRAPHEMES = 16;
/** The server's bound on a name. */
const MAX_NAME_BYTES = 1024;

export const element = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * Only keeps a name short. The server decides what becomes of it.
 * @param {string} text
 */
export function shortName(text) {
  const printable = text.replace(/[\p{Cc}\p{Cs}\u200b]/gu, "").trim();
  const graphemes = Intl.Segmenter ? Array.from(new Intl.Segmenter().segment(printable), (part) => part.segment) : [...printable];
  const kept = graphemes.slice(0, MAX_GRAPHEMES);
  while (new TextEncoder().encode(kept.join("")).length > MAX_NAME_BYTES) kept.pop();
  return kept.join("");
}

/**
 * @param {string} name
 * @param {(name: string) => void} apply
 */
export function nameField(name, apply) {
  const field = /** @type {HTMLInputElement} */ (element("name"));
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  let timer;
  field.value = name;
  field.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(() => apply(shortName(field.value)), TYPING_MS);
  });
  field.addEventListener("blur", () => {
    clearTimeout(timer);
    apply((field.value = shortName(field.value)));
  });
  field.addEventListener("keydown", ({ key, isComposing }) => {
    if (!isComposing && (key === "Enter" || key === "Escape")) field.blur();
  });
  // A touch on the pitch moves no focus by itself.
  element("field").addEventListener("pointerdown", () => field.blur());
}

/**
 * @param {string} id
 * @param {(value: string) => void} choose
 */
export function list(id, choose) {
  const field = /** @type {HTMLSelectElement} */ (element(id));
  field.addEventListener("change", () => {
    field.blur();
    choose(field.value);
  });
  return field;
}

/**
 * Follows a link without loading the page again, unless it is meant for another tab.
 * @param {HTMLElement} within
 * @param {(href: string) => void} follow
 */
export function links(within, follow) {
  within.addEventListener("click", (event) => {
    const link = event.target;
    if (!(link instanceof HTMLAnchorElement) || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    link.blur();
    follow(link.href);
  });
}
