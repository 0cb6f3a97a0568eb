// Sends an operator's command to the cluster, and says how it goes.

import { request } from "./api.js";
import { teller } from "./dom.js";
import { failureOf, redeem } from "./tickets.js";

const TICKET_REST_MS = 200;

/** Those that are under way, which a second click does not send again. */
const open = new Set();

/**
 * @param {object} operation
 * @param {string} operation.path
 * @param {object} [operation.body]
 * @param {string} operation.command in words that follow "could not"
 * @param {(answer: {moved: number, waiting: number}) => string} operation.done
 * @param {ReturnType<typeof teller>} [tell]
 */
export async function operate({ path, body = {}, command, done }, tell = teller("cluster-")) {
  if (open.has(command)) return;
  open.add(command);
  tell(`Waiting for the cluster to ${command}.`);
  try {
    tell(done(await redeem(await request(path, { command: body }), () => TICKET_REST_MS)));
  } catch (error) {
    tell(failureOf(command, error), "refusal");
  }
  open.delete(command);
}
