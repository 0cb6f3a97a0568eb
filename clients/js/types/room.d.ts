import type { RoomError } from "./error.js";
export type State = "connecting" | "playing" | "paused" | "slowed" | "gone back" | "moving" | "lost" | "replaced" | "refused" | "over" | "failed";
export type Options = {
    /**
     * The room to ask for. The server may choose another.
     */
    room?: string;
    /**
     * Whatever tells the server who this is. A function is asked before each connection.
     */
    token?: string | (() => string | Promise<string>);
    /**
     * Other nodes to try once it has been in, as an earlier room's `status.nodes`.
     */
    nodes?: string[];
    /**
     * In place of the global one, which Node has from version 22.
     */
    WebSocket?: typeof WebSocket;
};
/**
 * What a client is doing, in words that a page can say. The last four are final.
 * @typedef {"connecting" | "playing" | "paused" | "slowed" | "gone back" | "moving" | "lost"
 *   | "replaced" | "refused" | "over" | "failed"} State
 */
/**
 * @typedef {object} Options
 * @property {string} [room] The room to ask for. The server may choose another.
 * @property {string | (() => string | Promise<string>)} [token] Whatever tells the server who this is. A function is asked before each connection.
 * @property {string[]} [nodes] Other nodes to try once it has been in, as an earlier room's `status.nodes`.
 * @property {typeof WebSocket} [WebSocket] In place of the global one, which Node has from version 22.
 */
/**
 * Connects, and waits for the first view. It rejects with a `RoomError` if the client does not get in.
 * @template [View=any]
 * @param {string | URL} url where the server's router is mounted; in a browser, it may be relative to the page
 * @param {Options} [options]
 * @returns {Promise<Room<View>>}
 */
export declare function connect<View = any>(url: string | URL, options?: Options): Promise<Room<View>>;
/**
 * One client in one room. It reconnects by itself, wherever the match goes.
 * @template [View=any]
 */
export declare class Room<View = any> {
    #private;
    /**
     * Resolves with the first view, or rejects with a `RoomError`.
     * @type {Promise<void>}
     */
    ready: Promise<void>;
    /**
     * Resolves with the reason, once the client will connect no more.
     * @type {Promise<RoomError>}
     */
    ended: Promise<RoomError>;
    /**
     * Starts to connect. Use it in place of `connect` to show the state meanwhile.
     * @param {string | URL} url
     * @param {Options} [options]
     */
    constructor(url: string | URL, { room, token, nodes, WebSocket: Socket }?: Options);
    /** The newest view, as its JSON would be. Views share the parts that have not changed, so do not change it. */
    get view(): View;
    /**
     * Who the server says that this client is, unless it is a watcher.
     * @returns {number | bigint | undefined}
     */
    get player(): number | bigint | undefined;
    /** The room's name, which the server may have chosen. */
    get name(): string;
    /** @returns {State} */
    get state(): State;
    /** Why the client has ended, or why it is not connected. It is empty while all is well. */
    get reason(): string;
    /** Details of the match and the connection, with times in seconds. */
    get status(): {
        isPaused: boolean;
        speed: number;
        /** The simulated time of the newest view. */
        elapsed: number;
        /** The last step of the controls' schedule in the newest view. */
        step: number;
        /** It is known once controls flow. */
        roundTrip: number | undefined;
        /** From making a control to the step that it is for. It is known once controls flow. */
        lead: number | undefined;
        timesGoneBack: number;
        /** Those that have yet to reach the game. */
        waitingMessages: number;
        /** Those that were on their way to a server that crashed, or were for an input that an upgrade has removed. */
        droppedMessages: number;
        /** Where the client is connected, or is trying. */
        url: string;
        /** The URLs of the nodes that it knows. */
        nodes: string[];
    };
    /** The match's simulated seconds, counted on from the newest view. It is for countdowns in a room that sends few views. */
    now(): number;
    /** The view to draw now. It is a little late, so that its floats and `Quantized` numbers can lie between two views. */
    smooth(): View;
    /**
     * Sets the control that is sent for each step from now on.
     * @param {unknown} control the value, or a function that gives it each time. `undefined` sends none.
     */
    control(control: unknown): void;
    /**
     * Sends a message. The game handles it exactly once, after the earlier ones for that input.
     * @param {string} input
     * @param {unknown} [message] as serde_json would read it
     * @throws If the room has no such input, the message is too large, 1,024 are waiting for it, or the client has ended.
     */
    send(input: string, message?: unknown): void;
    /**
     * Like `send`, for a one-off action such as a shot. It is handled at the first step that has no control yet, or as soon
     * after as it arrives. Returns that step, if controls flow.
     * @param {string} input
     * @param {unknown} [action]
     */
    act(input: string, action?: unknown): number | undefined;
    /**
     * Predicts a part of the view. Its `value` is a copy of that part, after `step` has run with each control that the newest
     * view has yet to show. So each view corrects it. Its `step` is the one that it has reached.
     * @template Part
     * @param {(view: View) => Part} part picks it, or gives `undefined` while there is none
     * @param {(part: NonNullable<Part>, control: any, step: number) => Part | void} step changes it, or returns the next
     * @returns {{readonly value: Part, readonly step: number}}
     */
    predict<Part>(part: (view: View) => Part, step: (part: NonNullable<Part>, control: any, step: number) => Part | void): {
        readonly value: Part;
        readonly step: number;
    };
    /**
     * Hears each event of an output once, in order. The first listener also gets those that came before it. Returns what stops it.
     * @param {string} output
     * @param {(event: any) => void} hear
     * @param {() => void} [miss] is called where events may have been missed
     */
    on(output: string, hear: (event: any) => void, miss?: () => void): () => undefined;
    /**
     * Hears the view: now if there is one, and whenever it changes. Returns what stops it.
     * @param {(view: View) => void} listener
     */
    onView(listener: (view: View) => void): () => undefined;
    /**
     * Hears the state: now, and whenever it, its `reason` or the match's speed changes. Returns what stops it.
     * @param {(state: State) => void} listener
     */
    onState(listener: (state: State) => void): () => undefined;
    /** Gives the seat up and ends, once the waiting messages have reached the game or 5 s have passed. */
    leave(): Promise<void>;
    /** Like `leave`, but the seat lingers, so that another client can go on as this player. */
    close(): Promise<void>;
}
