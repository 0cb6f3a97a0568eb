// The list of loops. The server searches and pages, so the page holds a few rows however many loops there are.

/** @import { Page, Status } from "./types.js" */
import { getJson, repeat } from "./api.js";
import { polled } from "./connection.js";
import { byId, children, enable, onPress, write } from "./dom.js";
import { count } from "./format.js";
import { drawRows, focusedRow, rowOf } from "./rows.js";

const PAGE_SIZE = 50;
const REST_MS = 500;
const FILTERS = ["all", "unhealthy", "paused"];

const search = byId("search", HTMLInputElement);
const node = byId("node-filter", HTMLSelectElement);
let [offset, total, only] = [0, 0, "all"];
let polling = new AbortController();
/** @type {Status[]} */
let loops = [];
/** Where the selected loop was last seen among the rows, so that the keys go on from there once it has left. */
let place = -1;
/**
 * What a key has asked for that needs the rows that are on their way.
 * @type {{row: number} | "match" | null}
 */
let wish = null;
/** @type {(page: Page) => void} */
let onPage = () => {};

/** @param {string} name */
export const linkTo = (name) => `#${new URLSearchParams({ loop: name })}`;

export const selected = () => new URLSearchParams(location.hash.slice(1)).get("loop");

export const showsCluster = () => selected() === null && new URLSearchParams(location.hash.slice(1)).has("cluster");

/** @param {(page: Page) => void} listener */
export function startList(listener) {
  onPage = listener;
  search.addEventListener("input", () => turnTo(0));
  node.addEventListener("change", () => turnTo(0));
  search.addEventListener("keydown", ({ key, isComposing }) => {
    if (isComposing || (key !== "Enter" && key !== "Escape")) return;
    if (key === "Escape") search.value = "";
    turnTo(0, key === "Enter" ? "match" : null);
  });
  onPress("previous-page", () => turnTo(Math.max(0, offset - PAGE_SIZE)));
  onPress("next-page", () => turnTo(offset + PAGE_SIZE));
  for (const filter of FILTERS) {
    onPress(`only-${filter}`, () => {
      only = filter;
      for (const other of FILTERS) byId(`only-${other}`).setAttribute("aria-pressed", String(other === only));
      turnTo(0);
    });
  }
  turnTo(0);
}

/** @param {1 | -1} by */
export function moveSelection(by) {
  if (wish && wish !== "match") {
    wish.row += by;
    return;
  }
  const index = loops.findIndex((loop) => loop.name === selected());
  // The row after one that has left has moved up into its place.
  const next = index >= 0 ? index + by : Math.max(0, Math.min(loops.length - 1, by > 0 ? place : place - 1));
  if (loops[next]) select(loops[next].name);
  else if (next < 0 && offset > 0) turnTo(offset - PAGE_SIZE, { row: PAGE_SIZE - 1 });
  else if (next > 0 && offset + PAGE_SIZE < total) turnTo(offset + PAGE_SIZE, { row: 0 });
}

/** @param {string} name */
function select(name) {
  location.hash = linkTo(name);
  if (focusedRow() !== undefined) rowOf(name)?.focus();
  rowOf(name)?.scrollIntoView({ block: "nearest" });
}

/**
 * @param {number} newOffset
 * @param {typeof wish} [then]
 */
function turnTo(newOffset, then = null) {
  [offset, place, wish] = [newOffset, -1, then];
  byId("loops").scrollTop = 0;
  polling.abort();
  polling = new AbortController();
  const { signal } = polling;
  const query = new URLSearchParams({ offset: String(offset), limit: String(PAGE_SIZE), search: search.value.trim() });
  if (only !== "all") query.set("only", only);
  if (node.value) query.set("node", node.value);
  repeat(REST_MS, signal, async () => {
    const page = await getJson(`api/loops?${query}`, signal).catch((error) => {
      if (!signal.aborted) polled("list", error);
    });
    if (page && !signal.aborted) show(page);
  });
}

/** @param {Page} page */
function show(page) {
  if (offset > 0 && offset >= page.total) return turnTo(0);
  polled("list");
  for (const filter of FILTERS) write(`count-${filter}`, count(page.counts[filter]));
  byId("count-unhealthy").className = page.counts.unhealthy ? "bad" : "";
  const end = Math.min(offset + PAGE_SIZE, page.total);
  const none = page.counts.all ? "No loop matches" : "No loops";
  write("range", page.total ? `${count(offset + 1)}–${count(end)} of ${count(page.total)}` : none);
  enable("previous-page", offset > 0);
  enable("next-page", end < page.total);
  const { missing = [] } = page;
  byId("missing").hidden = !missing.length;
  children(byId("missing"), missing.length, "li").forEach((item, index) => write(item, missing[index]));
  [loops, total] = [page.loops, page.total];
  onPage(page);
  showSelection();
  grantWish();
}

function grantWish() {
  if (wish === "match" && loops.length) {
    select((loops.find((loop) => loop.name === search.value.trim()) ?? loops[0]).name);
    search.blur();
  } else if (wish && wish !== "match" && loops.length) {
    select(loops[Math.max(0, Math.min(loops.length - 1, wish.row))].name);
  }
  wish = null;
}

export function showSelection() {
  const index = loops.findIndex((loop) => loop.name === selected());
  if (index >= 0) place = index;
  drawRows(loops, selected(), linkTo);
}
