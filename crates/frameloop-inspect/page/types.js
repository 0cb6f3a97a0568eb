// The shapes of the server's JSON. Only the type checker reads this file.

/**
 * @typedef {object} Status
 * @property {string} name
 * @property {string} [node]
 * @property {string} mode
 * @property {"handed_over" | "abandoned"} [left]
 * @property {boolean} paused
 * @property {number} frame
 * @property {number} elapsed_ns
 * @property {number} dropped_ns
 * @property {number | null} advancing_to_ns
 * @property {string} rate
 * @property {number} rate_hz
 * @property {number} speed
 * @property {number} present
 * @property {{first: number, last: number}} [past]
 * @property {number} [branch]
 * @property {{name: string, rate: string, rate_hz: number, steps: number, enabled: boolean}[]} schedules
 * @property {{kind: string, name: string, depth: number, capacity: number, refused: number}[]} ports
 * @property {{condition: string, message: string, system: string | null, busy_ns: number, overdue_ns: number}} health
 * @property {number} faults
 * @property {{message: string} | null} fault
 * @property {number} [saved_frame]
 * @property {string} [save_error]
 * @property {boolean} has_state
 * @property {boolean} [hides_past]
 */

/**
 * @typedef {object} Frame
 * @property {number} frame
 * @property {number} delta_ns
 * @property {number | null} lateness_ns
 * @property {number[]} stages_ns
 * @property {number[]} systems_ns
 * @property {number[]} steps
 */

/**
 * @typedef {{port: string, player: string, held: boolean, buffered: number, early_ns: number | null}
 *   & Record<"fresh" | "late" | "repeated" | "missing" | "missed" | "stale" | "replaced" | "refused", number>} Seat
 */

/**
 * @typedef {object} PastFrame
 * @property {string[]} commands
 * @property {number} total
 * @property {({kind: string, port: string, number: number} & Record<"player" | "control" | "text", string | null>)[]} values
 */

/** @typedef {{path: string, before: string | null, after: string | null}} Change */
/** @typedef {{total: number, values: Change[]} | {error: string}} Changes */
/** @typedef {{name: string, stage: string, schedule: string | null}} System */
/** @typedef {{command: string, waited_ns: number}} Waiting */
/** @typedef {{watch: number | null, status: Status, systems: System[], frames: Frame[], waiting?: Waiting[]}} Update */
/** @typedef {{by: string, elapsed_ns: number}} Cut */
/** @typedef {{total: number, counts: Record<string, number>, loops: Status[], missing?: string[], has_nodes?: boolean}} Page */
/** @typedef {{id: number, name: string, state: string, matches: number, kinds: string[], is_this: boolean}} Node */
/** @typedef {{name: string, kind: string, problem: string | null, game_version: string | null, wakes_at_ms: number | null}} Match */

export {};
