// Draws the match. All lengths are metres from the centre spot.

/** @import { Vector } from "./prediction.js" */
/** @typedef {"length" | "width" | "goal_width" | "goal_depth" | "corner_cut" | "player_radius" | "ball_radius"} Size */
/** @typedef {Record<Size | "run_speed" | "acceleration", number>} Measures */
/** @typedef {{red: number, blue: number}} Score */
/**
 * @typedef {object} View As in src/room/view.rs.
 * @property {Measures} measures
 * @property {Score} score
 * @property {number} clock_secs
 * @property {boolean} waiting_for_kick_off
 * @property {{team: string, score: Score} | null} last_goal
 * @property {Vector} ball
 * @property {Record<string, {team: "red" | "blue", at: Vector, name: string | null}>} players
 * @property {{id: number, at: Vector, velocity: Vector, step_secs: number, missed: number} | null} me
 */
/** @typedef {CanvasRenderingContext2D} Pen */

const TEAMS = { red: "#ff6259", blue: "#4da8ff" };
const CHALK = "#ffffff70";
const YOU = "#ffe066";
const STRIPES = 12;
const MARGIN = 1;
/** With more humans than this, their names would hide the match. */
const MAX_NAMES = 24;

/** @type {(canvas: HTMLCanvasElement, view: View, predicted?: Vector) => void} */
export function draw(canvas, { measures: pitch, ball, players, me }, predicted) {
  const pen = canvas.getContext("2d");
  if (!pen) return;
  const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((size) => Math.round(size * devicePixelRatio));
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const scale = Math.min(width / (pitch.length + 2 * (pitch.goal_depth + MARGIN)), height / (pitch.width + MARGIN));
  pen.resetTransform();
  pen.clearRect(0, 0, width, height);
  pen.setTransform(scale, 0, 0, scale, width / 2, height / 2);

  drawGrass(pen, pitch);
  drawGoal(pen, pitch, -1, TEAMS.red);
  drawGoal(pen, pitch, 1, TEAMS.blue);
  const you = me && players[me.id];
  const placeOf = (/** @type {View["players"][string]} */ player) => (player === you && predicted) || player.at;
  for (const player of Object.values(players)) {
    drawBody(pen, placeOf(player), pitch.player_radius, TEAMS[player.team], player.name ? "#fff" : "#0b111790");
  }
  Object.assign(pen, { strokeStyle: YOU, lineWidth: 0.12 });
  if (you) pen.stroke(circle(...placeOf(you), pitch.player_radius + 0.35));
  drawBody(pen, ball, pitch.ball_radius, "#fff", "#1b2733");

  // Text is drawn in pixels, since browsers round the size of a font before they scale it.
  pen.resetTransform();
  Object.assign(pen, { font: `600 ${13 * devicePixelRatio}px system-ui, sans-serif`, textAlign: "center" });
  Object.assign(pen, { lineWidth: 3 * devicePixelRatio, lineJoin: "round", strokeStyle: "#0b1117b0" });
  const humans = Object.values(players).filter((player) => player.name);
  for (const player of humans.filter((player) => player === you || humans.length <= MAX_NAMES)) {
    const [[x, y], name] = [placeOf(player), player.name ?? ""];
    const half = Math.min(width, pen.measureText(name).width + 2 * pen.lineWidth) / 2;
    const left = Math.max(half, Math.min(width - half, width / 2 + x * scale));
    const above = height / 2 + (y - pitch.player_radius - 0.75) * scale;
    const top = above > 14 * devicePixelRatio ? above : above + 2.3 * scale + 14 * devicePixelRatio;
    pen.fillStyle = player === you ? YOU : "#fff";
    pen.strokeText(name, left, top, width);
    pen.fillText(name, left, top, width);
  }
}

/** @type {(pen: Pen, pitch: Measures) => void} */
function drawGrass(pen, { length, width, corner_cut: cut, goal_width: goal }) {
  const [x, y] = [length / 2, width / 2];
  const outline = new Path2D(
    `M${cut - x} ${-y}H${x - cut}L${x} ${cut - y}V${y - cut}L${x - cut} ${y}H${cut - x}L${-x} ${y - cut}V${cut - y}Z`,
  );
  pen.save();
  pen.clip(outline);
  for (let stripe = 0; stripe < STRIPES; stripe++) {
    pen.fillStyle = stripe % 2 ? "#1c5e3f" : "#1f6745";
    pen.fillRect((stripe * length) / STRIPES - x, -y, length / STRIPES + 0.1, width);
  }
  Object.assign(pen, { strokeStyle: CHALK, lineWidth: 0.12 });
  pen.stroke(new Path2D(`M0 ${-y}V${y}`));
  pen.stroke(circle(0, 0, 5));
  for (const side of [-1, 1]) {
    pen.strokeRect(side * x, -goal / 2 - 4, -side * 9, goal + 8);
    pen.strokeRect(side * x, -goal / 2 - 0.8, -side * 3.5, goal + 1.6);
  }
  pen.fillStyle = CHALK;
  for (const spot of [6.5 - x, 0, x - 6.5]) pen.fill(circle(spot, 0, 0.18));
  pen.restore();
  Object.assign(pen, { strokeStyle: "#c9dbd2", lineWidth: 0.18 });
  pen.stroke(outline);
}

/** @type {(pen: Pen, pitch: Measures, side: number, colour: string) => void} */
function drawGoal(pen, { length, goal_width: width, goal_depth: depth }, side, colour) {
  const [line, back, post] = [(side * length) / 2, side * (length / 2 + depth), width / 2];
  pen.fillStyle = `${colour}22`;
  pen.fillRect(line, -post, back - line, width);
  let net = "";
  for (let y = -post; y < post; y += 0.6) net += `M${line} ${y}H${back}`;
  for (let x = 0; x < depth; x += 0.6) net += `M${line + side * x} ${-post}V${post}`;
  Object.assign(pen, { strokeStyle: `${colour}55`, lineWidth: 0.04 });
  pen.stroke(new Path2D(net));
  Object.assign(pen, { strokeStyle: colour, lineWidth: 0.24, fillStyle: "#fff" });
  pen.stroke(new Path2D(`M${line} ${-post}H${back}V${post}H${line}`));
  for (const y of [-post, post]) pen.fill(circle(line, y, 0.26));
}

/** @type {(pen: Pen, at: Vector, radius: number, fillStyle: string, strokeStyle: string) => void} */
function drawBody(pen, [x, y], radius, fillStyle, strokeStyle) {
  pen.fillStyle = "#00000045";
  pen.fill(circle(x + 0.12, y + 0.2, radius + 0.05));
  Object.assign(pen, { fillStyle, strokeStyle, lineWidth: 0.1 });
  const body = circle(x, y, radius);
  pen.fill(body);
  pen.stroke(body);
}

/** @type {(x: number, y: number, radius: number) => Path2D} */
function circle(x, y, radius) {
  const path = new Path2D();
  path.arc(x, y, radius, 0, 2 * Math.PI);
  return path;
}
