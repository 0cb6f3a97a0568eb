// The seats of the selected loop's step inputs, with what became of each one's steps and values.

/** @import { Seat, Status } from "./types.js" */
import { getJson, loopPath, repeat } from "./api.js";
import { byId, enable, fillTable, onPress, write } from "./dom.js";
import { count, duration, percent } from "./format.js";

const PAGE_SIZE = 25;
const REST_MS = 500;

/** A share of missed steps that a player notices. */
const MANY_MISSED = 0.02;

const worstFirst = byId("worst-first", HTMLInputElement);

let offset = 0;

onPress("previous-seats", () => (offset = Math.max(0, offset - PAGE_SIZE)));
onPress("next-seats", () => (offset += PAGE_SIZE));
worstFirst.addEventListener("change", () => (offset = 0));

/**
 * @param {() => Status | null} latest
 * @param {AbortSignal} signal
 */
export function watchSeats(latest, signal) {
  offset = 0;
  byId("seats-panel").hidden = true;
  repeat(REST_MS, signal, async () => {
    const status = latest();
    if (!status?.ports?.some((port) => port.kind === "step_input") || status.mode === "ended") return;
    const query = { offset, limit: PAGE_SIZE, order: worstFirst.checked ? "missed" : null };
    /** @type {{total: number, offset: number, seats: Seat[]} | null} */
    const page = await getJson(loopPath(status.name, "seats", query), signal).catch(() => null);
    if (!page || signal.aborted) return;
    offset = Math.min(offset, Math.max(0, Math.ceil(page.total / PAGE_SIZE) - 1) * PAGE_SIZE);
    if (page.seats.length || !page.total) show(page.seats, page.offset, page.total);
  });
}

/**
 * @param {Seat[]} seats
 * @param {number} first
 * @param {number} total
 */
function show(seats, first, total) {
  const end = first + seats.length;
  byId("seats-panel").hidden = false;
  write("seats-range", total ? `${count(first + 1)}–${count(end)} of ${count(total)}` : "none is taken");
  byId("seats-pager").hidden = total <= PAGE_SIZE;
  enable("previous-seats", first > 0);
  enable("next-seats", end < total);
  fillTable("seats", seats.map(row));
}

/**
 * @param {Seat} seat
 * @returns {[text: string, className?: string][]}
 */
function row(seat) {
  const { early_ns, fresh, late, repeated, missing, missed, stale, replaced, refused } = seat;
  const share = missed / (fresh + missed || 1);
  const early = early_ns === null ? "–" : `${early_ns < 0 ? "−" : ""}${duration(Math.abs(early_ns))}`;
  /** @type {(n: number) => [string, string]} */
  const number = (n) => [count(n), "number"];
  return [
    [seat.player],
    [seat.port],
    seat.held ? ["yes", ""] : ["no", "toned warn"],
    number(seat.buffered),
    [early, (early_ns ?? 0) < 0 ? "number toned warn" : "number"],
    [percent(share), share > MANY_MISSED ? "number toned warn" : "number"],
    ...[fresh, late, repeated, missing, stale, replaced, refused].map(number),
  ];
}
