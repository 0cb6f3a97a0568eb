// Saves the selected loop's past as a recording. A plain link could not carry the token.

/** @import { Status } from "./types.js" */
import { explain, loopPath, request } from "./api.js";
import { tell } from "./commands.js";
import { isStale } from "./connection.js";
import { byId, enable, onPress } from "./dom.js";
import { plural } from "./format.js";

/** The server copies all of the past before it sends any. */
const PATIENCE_MS = 30_000;

/** A browser reads the file's URL some time after the click. */
const URL_LIFE_MS = 10_000;

let [name, isBusy] = ["", false];

onPress("download", async () => {
  const own = name;
  isBusy = true;
  enable("download", false);
  await save(own).catch((error) => own === name && tell(`Could not download the past: ${explain(error)}.`, "refusal"));
  isBusy = false;
});

/** @param {string} own the loop's name */
async function save(own) {
  const response = await request(loopPath(own, "past"), { silenceMs: PATIENCE_MS });
  const download = /filename="(.+)"/.exec(response.headers.get("content-disposition") ?? "")?.[1] ?? "past.rec";
  const file = await response.blob();
  const href = URL.createObjectURL(file);
  Object.assign(document.createElement("a"), { href, download }).click();
  setTimeout(() => URL.revokeObjectURL(href), URL_LIFE_MS);
  if (own === name) tell(`Downloaded the past as ${download}, ${plural(file.size, "byte")}.`);
}

/** @param {Status} status */
export function showDownload(status) {
  name = status.name;
  byId("download").hidden = !status.has_state || Boolean(status.hides_past);
  enable("download", !isBusy && status.mode !== "ended" && !isStale());
}
