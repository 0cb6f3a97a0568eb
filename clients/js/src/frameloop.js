// The client of frameloop-net, for browsers and Node.

export { RoomError } from "./error.js";
export { Room, connect } from "./room.js";

/** @typedef {import("./room.js").Options} Options */
/** @typedef {import("./room.js").State} State */
