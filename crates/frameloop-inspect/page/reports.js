// What the selected loop's first attachment reports, such as a room's connections.

/** @import { Status } from "./types.js" */
import { getJson, loopPath, repeat } from "./api.js";
import { byId, enable, fillTable, notify, onPress, write } from "./dom.js";
import { count } from "./format.js";

/** @typedef {{label: string, figures: (number | null)[]}} Row */
/** @typedef {{title: string, problem: string | null, columns: string[], total: number, rows: Row[]}} Report */

const PAGE_SIZE = 25;
const REST_MS = 500;

let offset = 0;

onPress("previous-rows", () => (offset = Math.max(0, offset - PAGE_SIZE)));
onPress("next-rows", () => (offset += PAGE_SIZE));

/**
 * @param {() => Status | null} latest
 * @param {AbortSignal} signal
 */
export function watchReports(latest, signal) {
  offset = 0;
  byId("report-panel").hidden = true;
  // A loop never gains an attachment, so one answer without any is the last.
  let hasNone = false;
  repeat(REST_MS, signal, async () => {
    const status = latest();
    if (hasNone || !status || status.mode === "ended") return;
    const path = loopPath(status.name, "reports", { offset, limit: PAGE_SIZE });
    /** @type {{offset: number, reports: Report[]} | null} */
    const page = await getJson(path, signal).catch(() => null);
    if (!page || signal.aborted) return;
    const [report] = page.reports;
    hasNone = !report;
    if (!report) return;
    offset = Math.min(offset, Math.max(0, Math.ceil(report.total / PAGE_SIZE) - 1) * PAGE_SIZE);
    if (report.rows.length || !report.total) show(report, page.offset);
  });
}

/**
 * @param {Report} report
 * @param {number} first
 */
function show({ title, problem, columns, total, rows }, first) {
  const end = first + rows.length;
  byId("report-panel").hidden = false;
  write("report-title", title);
  write("report-range", total ? `${count(first + 1)}–${count(end)} of ${count(total)}` : "none");
  notify("report-problem", problem ?? "");
  byId("report-pager").hidden = total <= PAGE_SIZE;
  enable("previous-rows", first > 0);
  enable("next-rows", end < total);
  const heading = (/** @type {string} */ textContent, className = "number") =>
    Object.assign(document.createElement("th"), { textContent, className });
  byId("report-columns").replaceChildren(heading("Name", "player"), ...columns.map((column) => heading(column)));
  fillTable("report", rows.map(row));
}

/**
 * @param {Row} row
 * @returns {[text: string, className?: string][]}
 */
function row({ label, figures }) {
  /** @type {(figure: number | null) => [string, string]} */
  const cell = (figure) => [figure === null ? "–" : Number.isInteger(figure) ? count(figure) : figure.toFixed(1), "number"];
  return [[label], ...figures.map(cell)];
}
