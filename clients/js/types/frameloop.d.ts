export { RoomError } from "./error.js";
export { Room, connect } from "./room.js";
export type Options = import("./room.js").Options;
export type State = import("./room.js").State;
/** @typedef {import("./room.js").Options} Options */
/** @typedef {import("./room.js").State} State */
