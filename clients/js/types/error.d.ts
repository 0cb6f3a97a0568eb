/** Why a client has ended. A lost connection is none, since the client makes a new one. */
export declare class RoomError extends Error {
    state: "failed" | "over" | "refused" | "replaced";
    /**
     * @param {"over" | "refused" | "replaced" | "failed"} state the client's from now on
     * @param {string} reason for people to read
     */
    constructor(state: "over" | "refused" | "replaced" | "failed", reason: string);
}
/**
 * For what no server of frameloop-net can have sent.
 * @param {string} what
 */
export declare const unreadable: (what: string) => RoomError;
/**
 * Runs the game's code. What that throws is reported as uncaught, and leaves the client whole.
 * @template T
 * @param {() => T} code
 */
export declare function fenced<T>(code: () => T): T | undefined;
