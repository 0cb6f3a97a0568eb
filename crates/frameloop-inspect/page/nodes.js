// The cluster's nodes: their table, the list's filter, and the places that a match can move to.

/** @import { Node, Status } from "./types.js" */
import { explain, getJson, loopPath, repeat } from "./api.js";
import { tell } from "./commands.js";
import { isStale } from "./connection.js";
import { byId, enable, fillActionTable, fillSelect, notify, onPress, write } from "./dom.js";
import { count, matches, plural, quoted } from "./format.js";
import { selected } from "./list.js";
import { operate } from "./operate.js";

const REST_MS = 1000;

const filter = byId("node-filter", HTMLSelectElement);
const target = byId("move-target", HTMLSelectElement);

/** @type {Node[]} */
let nodes = [];
/** @type {Status | null} */
let current = null;
let isStarted = false;

/** @type {(value: string, text: string) => [string, string]} */
const choice = (value, text) => [value, text];

/** Does nothing the second time. */
export function startNodes() {
  if (isStarted) return;
  isStarted = true;
  byId("to-cluster").hidden = filter.hidden = false;
  onPress("even-out", evenOut);
  target.addEventListener("change", () => current && showMove(current));
  byId("move-form").addEventListener("submit", (event) => {
    event.preventDefault();
    if (byId("move").ariaDisabled !== "true") move();
  });
  repeat(REST_MS, new AbortController().signal, async () => {
    try {
      nodes = (await getJson("api/nodes")).nodes;
      notify("cluster-unread", "");
      showNodes();
    } catch (error) {
      write("cluster-summary", "not known");
      notify("cluster-unread", `This may be out of date: ${explain(error)}.`);
    }
  });
}

function showNodes() {
  write("cluster-summary", plural(nodes.length, "node"));
  enable("even-out", nodes.filter(({ state }) => state === "ready").length > 1);
  // A node that has left stays the filter until another is chosen, so that the list is never taken for the whole.
  const names = new Set([...nodes.map(({ name }) => name), ...(filter.value ? [filter.value] : [])]);
  fillSelect(filter, [["", "All nodes"], ...[...names].map((name) => choice(name, name))]);
  fillActionTable(
    "nodes",
    nodes.map((node) => ({
      key: String(node.id),
      cells: [
        [String(node.id)],
        [node.is_this ? `${node.name} (this one)` : node.name],
        [node.state, `toned ${{ ready: "good", draining: "warn" }[node.state] ?? "bad"}`],
        [count(node.matches), "number"],
        [node.kinds.join(", ")],
      ],
      action: { text: "Drain", label: `Drain ${node.name}`, press: () => askToDrain(node) },
    })),
  );
  if (current) showMove(current);
}

/** @param {Status} status */
export function showMove(status) {
  current = status;
  const places = nodes.filter(({ name, state }) => name !== status.node && state === "ready");
  byId("move-form").hidden = !isStarted;
  // A choice that is no longer open falls back to this first one, and never to another node.
  fillSelect(target, [["", places.length ? "choose a node" : "no other node"], ...places.map(({ id, name }) => choice(String(id), name))]);
  enable("move", target.value !== "" && status.mode !== "ended" && !isStale());
}

function move() {
  const node = nodes.find(({ id }) => String(id) === target.value);
  if (!current || !node) return;
  const { name } = current;
  const command = `move ${quoted(name)} to ${node.name}`;
  const done = () => `${quoted(name)} has moved to ${node.name}.`;
  operate({ path: loopPath(name, "move"), body: { node: node.id }, command, done }, (...said) => selected() === name && tell(...said));
}

function evenOut() {
  operate({
    path: "api/nodes/even-out",
    command: "even out the nodes",
    done: ({ moved }) => (moved ? `${matches(moved)} moved.` : "No match has moved: the nodes are even, or the emptier ones cannot start them."),
  });
}

/** @param {Node} node */
function askToDrain(node) {
  const hasOthers = nodes.some(({ id, state }) => id !== node.id && state === "ready");
  const fate = hasOthers ? "Its matches move to the other nodes" : "No other node is ready, so its matches stand still until one joins";
  const page = node.is_this ? " This page is served by that node, and may go with it." : "";
  write("drain-title", `Drain ${node.name}?`);
  write("drain-text", `${fate}. It leaves the cluster, and only a restart brings it back.${page}`);
  byId("confirm-drain").onclick = () =>
    operate({
      path: `api/nodes/${node.id}/drain`,
      command: `drain ${node.name}`,
      done: ({ moved, waiting }) => `${node.name} has left: ${matches(moved)} moved${waiting ? `, and ${count(waiting)} saved for the next node` : ""}.`,
    });
  byId("drain-dialog", HTMLDialogElement).showModal();
}
