// A cluster of three nodes, operated from the inspector's page.

import { spawn } from "node:child_process";
import { test } from "node:test";

import { assertContrast } from "./contrast.js";
import { becomes, until } from "./harness.js";
import { assertFits, cells, shows, startWindows } from "./inspector-harness.js";
import { programPath } from "./programs.js";

async function openNodes(t) {
  const nodes = spawn(programPath("nodes"), { stdio: ["ignore", "pipe", "inherit"] });
  t.after(() => nodes.kill("SIGINT"));
  let log = "";
  nodes.stdout.on("data", (text) => (log += text));
  const link = await until(() => log.match(/inspector: (\S+)\n/)?.[1]);
  return (await startWindows(t))(`${link}&loop=room-1`);
}

const listed = (page) => page.locator("#loops a").evaluateAll((links) => links.map((link) => link.title));

/** Waits until the table of nodes has these names and numbers of matches. */
async function showsNodes(page, expected) {
  const read = async () => (await cells(page, "nodes")).map(([, name, , matches]) => `${name.split(".")[0]}: ${matches}`).join(", ");
  await becomes(read, expected);
}

test("a match is moved, the nodes are evened out, a failed match is revived and a node is drained", async (t) => {
  const page = await openNodes(t);
  await shows(page, "#node", "on game-8.example");
  await page.selectOption("#move-target", { label: "game-10.example" });
  await page.locator("#move").click();
  await shows(page, "#notice", "“room-1” has moved to game-10.example.");
  await shows(page, "#node", "on game-10.example");
  await shows(page, "#mode", "running");
  const rooms = Array.from({ length: 12 }, (_, index) => `room-${index + 1}`);
  await until(async () => (await listed(page)).filter((name) => name.startsWith("room")).join() === rooms.join());

  await page.selectOption("#node-filter", "game-10.example");
  await until(async () => (await listed(page)).filter((name) => name.startsWith("room")).join() === "room-1");
  await page.selectOption("#node-filter", "");

  await page.locator("#to-cluster").click();
  await showsNodes(page, "game-8: 11, game-9: 0, game-10: 1");
  await page.locator("#even-out").click();
  await shows(page, "#cluster-notice", "7 matches moved.");
  await showsNodes(page, "game-8: 4, game-9: 4, game-10: 4");

  await shows(page, "#sorts", "Failed 1 Set aside 0 Unpaid 1 No node 0 Asleep 1");
  await page.getByRole("button", { name: "Unpaid" }).click();
  await shows(page, "#stopped", /^raffle raffle .*the till is closed$/);
  await page.getByRole("button", { name: "Asleep" }).click();
  await shows(page, "#stopped", "chess chess nobody is in it");
  await page.getByRole("button", { name: "Failed" }).click();
  await shows(page, "#stopped", /^bank bank .*off by one Revive$/);
  await assertContrast(page);
  await assertFits(page);
  await page.getByRole("button", { name: "Revive bank" }).click();
  await shows(page, "#sorts", /^Failed 0/);
  await shows(page, '#loops a[title="bank"]', / 60 Hz · frame [\d,]{3,} /);

  await page.getByRole("button", { name: "Drain game-9.example" }).click();
  await page.getByRole("button", { name: "Cancel" }).click();
  await page.getByRole("button", { name: "Drain game-10.example" }).click();
  await assertContrast(page);
  await page.locator("#confirm-drain").click();
  await shows(page, "#cluster-notice", /^game-10\.example has left: [45] matches moved\.$/);
  await shows(page, "#cluster-summary", "2 nodes");
  const states = async () => (await cells(page, "nodes")).map(([, name, state]) => [name, state]);
  await becomes(states, [["game-8.example (this one)", "ready"], ["game-9.example", "ready"]]);
  await until(async () => (await cells(page, "nodes")).reduce((sum, row) => sum + Number(row[3]), 0) === 13);
});
