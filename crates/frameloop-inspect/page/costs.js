// What the recent frames cost, in all and by system. An advance can be any length, so it is kept out of the means.

/** @import { Frame, Status, System } from "./types.js" */
import { byId, fillTable, onPress, write } from "./dom.js";
import { budgetOf, costOf, count, duration, isAdvance, percent, sum } from "./format.js";

/** @typedef {System & {position: number, mean: number, max: number, advance: number}} Row */

/** @type {Record<string, (a: Row, b: Row) => number>} */
const ORDERS = {
  name: (a, b) => a.name.localeCompare(b.name),
  place: (a, b) => a.position - b.position,
  mean: (a, b) => b.mean - a.mean || b.advance - a.advance,
  max: (a, b) => b.max - a.max,
  advance: (a, b) => b.advance - a.advance,
};

let order = "mean";
let redraw = () => {};

for (const column of Object.keys(ORDERS)) {
  onPress(`sort-${column}`, () => {
    byId(`sort-${order}`).parentElement?.removeAttribute("aria-sort");
    order = column;
    const way = column === "name" || column === "place" ? "ascending" : "descending";
    byId(`sort-${column}`).parentElement?.setAttribute("aria-sort", way);
    redraw();
  });
}

/**
 * @param {Status} status
 * @param {System[]} systems
 * @param {Frame[]} recent
 */
export function showCosts(status, systems, recent) {
  redraw = () => showCosts(status, systems, recent);
  const [frames, advance] = [recent.filter((frame) => !isAdvance(frame)), recent.findLast(isAdvance)];
  /** @param {number} ns */
  const measured = (ns) => (frames.length ? duration(ns) : "–");
  const [budget, mean] = [budgetOf(status), sum(frames.map(costOf)) / (frames.length || 1)];
  write("cost", measured(mean), mean > budget ? "bad" : "");
  write("cost-note", frames.length ? `${percent(mean / budget)} of ${duration(budget)}` : "no timed frames yet");

  const lateness = frames.flatMap((frame) => frame.lateness_ns ?? []).sort((a, b) => a - b);
  const median = lateness.at(lateness.length >> 1);
  write("lateness", median === undefined ? "–" : duration(median), (median ?? 0) > budget ? "bad" : "");
  write("lateness-note", lateness.length ? `worst ${duration(Math.max(...lateness))}` : "no deadlines yet");

  const apart = advance && `frame ${count(advance.frame)}, ${duration(advance.delta_ns)} in ${duration(costOf(advance))}`;
  write("costs-note", apart ? `last advance: ${apart}` : "in one frame");
  const rows = systems.map((system, position) => {
    const costs = frames.map((frame) => frame.systems_ns[position]);
    const [mean, max] = [sum(costs) / (costs.length || 1), Math.max(0, ...costs)];
    return { ...system, position, mean, max, advance: advance?.systems_ns[position] ?? 0 };
  });
  rows.sort(ORDERS[order]);
  const cells = fillTable(
    "systems",
    rows.map((row) => [
      [row.name],
      [row.schedule ?? row.stage, `stage ${row.stage}`],
      [measured(row.mean), "number"],
      [measured(row.max), "number"],
      [advance ? duration(row.advance) : "–", "number"],
      ["", `share ${row.stage}`],
    ]),
  );
  cells.forEach(([, , , , , cell], index) => {
    const share = rows[index].mean / (mean || 1);
    cell.style.setProperty("--share", `${share * 100}%`);
    cell.title = percent(share);
  });
}
