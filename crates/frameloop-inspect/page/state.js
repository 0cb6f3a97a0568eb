// The state as JSON. Each reading takes the loop's time, so there is none while the panel is closed.

/** @import { Status } from "./types.js" */
import { explain, loopPath, repeat, request } from "./api.js";
import { byId, notify, write } from "./dom.js";

const REST_MS = 500;

/** More makes the page stutter at each update. */
const MAX_SHOWN_CHARS = 100_000;

const view = byId("state");

/**
 * Indents the text itself, since parsing would round the 64-bit numbers that games use for ids and seeds. Arrays of
 * numbers stay on one line.
 * @param {string} json without spaces, as the server writes it
 */
function indent(json) {
  let depth = 0;
  const line = () => `\n${"  ".repeat(depth)}`;
  return json.replace(/"(?:[^"\\]|\\.)*"|\{\}|\[[^[\]{}"]{0,80}\]|[[\]{},:]/g, (token) => {
    if (token === ":") return ": ";
    if (token === ",") return `,${line()}`;
    if (token.length > 1) return token.startsWith("[") ? token.replaceAll(",", ", ") : token;
    const opens = token === "{" || token === "[";
    depth = Math.max(0, depth + (opens ? 1 : -1));
    return opens ? token + line() : line() + token;
  });
}

/**
 * @param {() => Status | null} latest
 * @param {AbortSignal} signal
 */
export function watchState(latest, signal) {
  write(view, "");
  notify("state-note", "");
  repeat(REST_MS, signal, async () => {
    const status = latest();
    const isSelecting = !getSelection()?.isCollapsed && view.contains(getSelection()?.anchorNode ?? null);
    if (!status || isSelecting || !byId("state-panel", HTMLDetailsElement).open) return;
    if (status.mode === "ended") return notify("state-note", "The state cannot be read once the loop has ended.");
    if (!status.has_state) return notify("state-note", "Not shown. Opt in with Inspector::show_state.");
    try {
      const json = await (await request(loopPath(status.name, "state"), { signal })).text();
      write(view, indent(json.slice(0, MAX_SHOWN_CHARS)));
      notify("state-note", json.length > MAX_SHOWN_CHARS ? "Only the start of this large state is shown." : "");
    } catch (error) {
      if (!signal.aborted) notify("state-note", `Not current: ${explain(error)}.`);
    }
  });
}
