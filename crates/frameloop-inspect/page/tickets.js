// Follows a slow command to its answer, through a gap in the network.

import { Refusal, explain, request, sleep } from "./api.js";

/** How long the page goes on asking a server that does not answer. */
const PATIENCE_MS = 10_000;

/** The server took the command, and the page could not learn how it ended. */
class Lost extends Error {}

/**
 * Whether the inspector itself has said no. If a proxy or another node is silent, the command may have acted.
 * @param {unknown} error
 */
const isFinal = (error) => error instanceof Refusal && (error.status < 500 || (error.isOwn && error.status !== 502));

/**
 * The answer to a command, once that is no longer a ticket.
 * @param {Response} response
 * @param {() => number} restMs between two questions
 */
export async function redeem(response, restMs) {
  let answer = await response.json();
  if (response.status !== 202) return answer;
  const path = `api/tickets/${answer.ticket}`;
  let heardAt = performance.now();
  for (;;) {
    await sleep(restMs());
    try {
      response = await request(path);
      answer = await response.json();
      if (response.status !== 202) return answer;
      heardAt = performance.now();
    } catch (error) {
      // The command's own refusal can be a 404 too, so only its words tell that the ticket is gone.
      if (error instanceof Refusal && (error.status === 401 || error.message.startsWith("no ticket"))) throw new Lost();
      if (isFinal(error) || performance.now() - heardAt > PATIENCE_MS) throw error;
    }
  }
}

/**
 * @param {string} command in words that follow "could not"
 * @param {unknown} error
 */
export function failureOf(command, error) {
  if (isFinal(error)) return `Could not ${command}: ${explain(error)}.`;
  const cause = error instanceof Lost ? "the server no longer knows of it" : explain(error);
  return `The outcome of the command to ${command} is unknown: ${cause}.`;
}
