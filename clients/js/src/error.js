/** Why a client has ended. A lost connection is none, since the client makes a new one. */
export class RoomError extends Error {
  /**
   * @param {"over" | "refused" | "replaced" | "failed"} state the client's from now on
   * @param {string} reason for people to read
   */
  constructor(state, reason) {
    super(reason);
    this.name = "RoomError";
    this.state = state;
  }
}

/**
 * For what no server of frameloop-net can have sent.
 * @param {string} what
 */
export const unreadable = (what) => new RoomError("failed", `the server sent ${what}`);

/**
 * Runs the game's code. What that throws is reported as uncaught, and leaves the client whole.
 * @template T
 * @param {() => T} code
 */
export function fenced(code) {
  try {
    return code();
  } catch (error) {
    queueMicrotask(() => {
      throw error;
    });
    return undefined;
  }
}
