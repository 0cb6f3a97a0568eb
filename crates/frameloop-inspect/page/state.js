// The state as JSON. Each reading takes the loop's time, so there is none while the panel is closed.

/** @import { Status } from "./types.js" */
import { Refusal, follow, loopPath, request } from "./api.js";
import { byId, notify, write } from "./dom.js";
import { count } from "./format.js";
import { indent } from "./json.js";

const REST_MS = 500;

/** More makes the page stutter at each update. */
const MAX_SHOWN_BYTES = 100_000;

/** A reading waits for the frame under way, and holds one of the browser's few connections meanwhile. */
const PATIENCE_MS = 1500;

const view = byId("state");

/**
 * Why the state is not to be read now, if it is not.
 * @param {Status} status
 */
function obstacle({ mode, has_state, advancing_to_ns, health }) {
  if (mode === "ended") return "The state cannot be read once the loop has ended.";
  if (!has_state) return "Not shown. Opt in with Inspector::show_state.";
  if (isSelected()) return "Held still while text is selected. Click elsewhere to go on.";
  if (advancing_to_ns !== null) return "Not current: the loop is in an advance.";
  return Math.max(health.overdue_ns, health.busy_ns) > REST_MS * 1e6 ? "Not current: the loop is in a long frame." : "";
}

function isSelected() {
  const selection = getSelection();
  return selection !== null && !selection.isCollapsed && selection.containsNode(view, true);
}

/**
 * @param {() => Status | null} latest
 * @param {AbortSignal} signal
 */
export function watchState(latest, signal) {
  write(view, "");
  notify("state-note", "");
  follow(REST_MS, signal, latest, async (status) => {
    if (!byId("state-panel", HTMLDetailsElement).open) return;
    if (obstacle(status)) return notify("state-note", obstacle(status));
    try {
      const path = loopPath(status.name, "state", { first: MAX_SHOWN_BYTES });
      const response = await request(path, { signal, silenceMs: PATIENCE_MS });
      const json = await response.text();
      if (isSelected()) return;
      const isCut = response.headers.get("content-type") !== "application/json";
      write(view, indent(json));
      notify("state-note", isCut ? `Only the first ${count(MAX_SHOWN_BYTES)} bytes of this large state are shown.` : "");
    } catch (error) {
      const cause = error instanceof Refusal ? error.message : "no answer came in time";
      if (!signal.aborted) notify("state-note", `Not current: ${cause}.`);
    }
  });
}
