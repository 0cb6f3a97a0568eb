// The list of loops. The server searches and pages, so the page holds a few rows however many loops there are.

/** @import { Page, Status } from "./types.js" */
import { Refusal, explain, repeat, request } from "./api.js";
import { byId, children, notify, write } from "./dom.js";
import { count, duration, spaced, tone } from "./format.js";

const PAGE_SIZE = 50;
const REST_MS = 500;
const TIMEOUT_MS = 5000;
const FILTERS = ["all", "unhealthy", "paused"];

const search = byId("search", HTMLInputElement);
let [offset, only] = [0, "all"];
let polling = new AbortController();
/** @type {Status[]} */
let loops = [];
/** @type {(page: Page) => void} */
let onPage = () => {};

/** @param {string} name */
export const linkTo = (name) => `#${new URLSearchParams({ loop: name })}`;

export const selected = () => new URLSearchParams(location.hash.slice(1)).get("loop");

/** @param {(page: Page) => void} listener */
export function startList(listener) {
  onPage = listener;
  search.addEventListener("input", () => turnTo(0));
  byId("previous-page").addEventListener("click", () => turnTo(Math.max(0, offset - PAGE_SIZE)));
  byId("next-page").addEventListener("click", () => turnTo(offset + PAGE_SIZE));
  for (const filter of FILTERS) {
    byId(`only-${filter}`).addEventListener("click", () => {
      only = filter;
      for (const other of FILTERS) byId(`only-${other}`).setAttribute("aria-pressed", String(other === only));
      turnTo(0);
    });
  }
  turnTo(0);
}

/** @param {number} by */
export function moveSelection(by) {
  const index = loops.findIndex((loop) => loop.name === selected());
  const next = index < 0 ? 0 : index + by;
  if (!loops[next]) return;
  location.hash = linkTo(loops[next].name);
  byId("loops").children[next].scrollIntoView({ block: "nearest" });
}

/** @param {number} newOffset */
function turnTo(newOffset) {
  offset = newOffset;
  byId("loops").scrollTop = 0;
  polling.abort();
  polling = new AbortController();
  const { signal } = polling;
  const query = new URLSearchParams({ offset: String(offset), limit: String(PAGE_SIZE), search: search.value.trim() });
  if (only !== "all") query.set("only", only);
  repeat(REST_MS, signal, async () => {
    if (byId("login", HTMLDialogElement).open) return;
    try {
      const inTime = AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MS)]);
      show(await (await request(`api/loops?${query}`, { signal: inTime })).json());
    } catch (error) {
      if (!signal.aborted) showOffline(error);
    }
  });
}

/** @param {unknown} error */
function showOffline(error) {
  const isLocked = error instanceof Refusal && error.status === 401;
  write("connection", isLocked ? "locked" : "offline", isLocked ? "badge warn" : "badge bad");
  notify("offline", isLocked ? "" : `No connection: ${explain(error)}. Trying again.`);
  document.body.classList.add("stale");
}

/** @param {Page} page */
function show(page) {
  if (offset > 0 && offset >= page.total) return turnTo(0);
  write("connection", "live", "badge good");
  notify("offline", "");
  document.body.classList.remove("stale");
  for (const filter of FILTERS) write(`count-${filter}`, count(page.counts[filter]));
  byId("count-unhealthy").className = page.counts.unhealthy ? "bad" : "";
  const end = Math.min(offset + PAGE_SIZE, page.total);
  const none = page.counts.all ? "No loop matches" : "No loops";
  write("range", page.total ? `${count(offset + 1)}–${count(end)} of ${count(page.total)}` : none);
  byId("previous-page", HTMLButtonElement).disabled = offset === 0;
  byId("next-page", HTMLButtonElement).disabled = end === page.total;
  loops = page.loops;
  onPage(page);
  drawRows();
}

export function drawRows() {
  children(byId("loops"), loops.length, "li").forEach((item, index) => {
    const loop = loops[index];
    const word = loop.health.condition === "ok" ? loop.mode : loop.health.condition;
    const [link] = children(item, 1, "a");
    link.setAttribute("href", linkTo(loop.name));
    link.setAttribute("aria-current", String(loop.name === selected()));
    link.className = tone(word);
    link.title = loop.name;
    const [name, state, note] = children(link, 3, "span");
    const dropped = loop.dropped_ns ? ` · ${duration(loop.dropped_ns)} dropped` : "";
    write(name, loop.name);
    write(state, spaced(word), "word");
    write(note, `${loop.rate} · frame ${count(loop.frame)}${dropped}`, "note");
  });
}
