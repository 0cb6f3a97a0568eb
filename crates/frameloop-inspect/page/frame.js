// The frame that a paused loop stands at: what it changed, what its handlers got, and the commands that followed it.

/** @import { Changes, PastFrame, Status } from "./types.js" */
import { explain, follow, getJson, loopPath } from "./api.js";
import { byId, children, fillTable, notify, write } from "./dom.js";
import { count, momentOf, plural, spaced } from "./format.js";

/** Commands can follow a frame for as long as the loop stands at it. */
const REST_MS = 1000;

const MAX_VALUES = 200;

const HIDDEN = "What a frame holds is shown only with the state. Opt in with Inspector::show_state.";
const PAST_HIDDEN = "Not shown. Opt in with Inspector::show_past.";

/** @type {{moment: string, changes: Changes} | null} */
let compared = null;
/** The moment whose values and commands are on the page. */
let listed = "";

/** @param {Status | null} status */
const standsStill = (status) => Boolean(status?.past && status.paused && status.advancing_to_ns === null && status.mode !== "ended");

/**
 * @param {Status} status
 * @param {Changes} changes
 */
export function keepChanges(status, changes) {
  compared = { moment: momentOf(status), changes };
  showChanges(changes);
  byId("compare").hidden = true;
}

/** @param {Status} status */
export function showFrame(status) {
  const moment = momentOf(status);
  byId("frame-panel").hidden = !standsStill(status);
  write("frame-title", `Frame ${count(status.frame)}`);
  notify("frame-hidden", status.has_state ? "" : HIDDEN);
  byId("frame-parts").hidden = !status.has_state;
  if (compared?.moment !== moment) {
    compared = null;
    showChanges(null);
  }
  byId("compare").hidden = compared !== null;
  if (listed !== moment) list("", null, status.hides_past ? PAST_HIDDEN : "Reading…");
}

/** @param {Changes | null} changes */
function showChanges(changes) {
  const [values, total] = changes && "values" in changes ? [changes.values, changes.total] : [[], 0];
  const note = `${plural(total, "value")}${values.length < total ? `, of which ${count(values.length)} are shown` : ""}`;
  write("changes-note", !changes ? "" : "error" in changes ? `Not known: ${changes.error}.` : total ? note : "nothing");
  fillTable("changes", values.map(({ path, before, after }) => [[path || "the state"], side(before), side(after)]));
}

/**
 * @param {string | null} text
 * @returns {[string, string]}
 */
const side = (text) => (text === null ? ["absent", "note"] : [text, "code"]);

/**
 * @param {() => Status | null} latest
 * @param {AbortSignal} signal
 */
export function watchFrame(latest, signal) {
  [compared, listed] = [null, ""];
  follow(REST_MS, signal, latest, async (status) => {
    if (!standsStill(status) || !status.has_state || status.hides_past) return;
    const path = loopPath(status.name, `past/${status.frame}`, { limit: MAX_VALUES });
    /** @type {[PastFrame | null, string]} */
    const [frame, note] = await getJson(path, signal).then(
      (frame) => [frame, ""],
      (error) => [null, `Not known: ${explain(error)}.`],
    );
    const now = latest();
    if (!signal.aborted && now && momentOf(now) === momentOf(status)) list(momentOf(status), frame, note);
  });
}

/**
 * @param {string} moment
 * @param {PastFrame | null} frame
 * @param {string} note why there is none
 */
function list(moment, frame, note) {
  listed = moment;
  const { values = [], commands = [], total = 0 } = frame ?? {};
  const share = values.length < total ? `the first ${count(values.length)} values` : plural(total, "value");
  write("values-note", note || (total ? share : "none"));
  fillTable(
    "values",
    values.map(({ port, kind, number, player, control, text }) => [
      [port],
      [count(number), "number"],
      [player ?? "–"],
      [control ?? spaced(kind)],
      [text ?? "–", "code"],
    ]),
  );
  write("commands-note", note || (commands.length ? "" : "none"));
  children(byId("commands"), commands.length, "li").forEach((item, index) => write(item, commands[index], "code"));
}
