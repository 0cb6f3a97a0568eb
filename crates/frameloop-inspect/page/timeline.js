// Draws the recent frames: cost by stage against the budget, then a lane for each schedule's steps, then lateness.
// Dragging over those of a paused loop scrubs it.

/** @import { Frame, Status } from "./types.js" */
import { byId, write } from "./dom.js";
import { STAGES, budgetOf, costOf, count, duration, futureOf, isAdvance } from "./format.js";
import { FRAMES_KEPT } from "./watch.js";

/** The scale fits this share of the frames. The rest are cut off at the top, and marked. */
const USUAL_SHARE = 0.92;

// In CSS pixels.
const [GUTTER, TOP, COST_HEIGHT, LANE_HEIGHT, LATENESS_HEIGHT, GAP, MIN_SLOT] = [64, 18, 132, 14, 30, 7, 3];

const canvas = byId("timeline", HTMLCanvasElement);
const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
const wholeBudget = byId("whole-budget", HTMLInputElement);
const style = getComputedStyle(canvas);

/** @type {{status: Status, frames: Frame[]} | null} */
let shown = null;
/** @type {number | null} */
let pointerX = null;
/**
 * The number of the drawn frame that is nearest to a place.
 * @type {(x: number) => number | undefined}
 */
let frameAt = () => undefined;

canvas.addEventListener("pointermove", (event) => point(event.offsetX));
canvas.addEventListener("pointerleave", () => point(null));
wholeBudget.addEventListener("change", draw);
matchMedia("(prefers-color-scheme: light)").addEventListener("change", draw);
// Drawing sets the canvas's height, which must not happen while the observer is being told.
new ResizeObserver(() => requestAnimationFrame(draw)).observe(canvas);

/** @param {(frame: number) => void} onDrag */
export function startTimeline(onDrag) {
  /** @param {PointerEvent} event */
  const drag = ({ pointerId, offsetX }) => {
    const frame = canvas.hasPointerCapture(pointerId) ? frameAt(offsetX) : undefined;
    if (frame !== undefined) onDrag(frame);
  };
  canvas.addEventListener("pointerdown", (event) => {
    if (event.button !== 0 || !canvas.classList.contains("scrubs")) return;
    canvas.setPointerCapture(event.pointerId);
    drag(event);
  });
  canvas.addEventListener("pointermove", drag);
}

/**
 * Follows a command's answer, which comes before the next frames do.
 * @param {Status} status
 */
export function showPlayhead(status) {
  // A stray click must not pause a live match.
  canvas.classList.toggle("scrubs", status.paused && status.past !== undefined);
  if (status.paused && shown?.status.name === status.name) showTimeline(status, shown.frames);
}

/** @param {number | null} x */
function point(x) {
  pointerX = x;
  draw();
}

/**
 * @param {Status} status
 * @param {Frame[]} frames
 */
export function showTimeline(status, frames) {
  const isSame = shown?.frames.at(-1) === frames.at(-1) && shown?.status.name === status.name;
  const isStill = isSame && shown?.status.frame === status.frame && shown.status.rate === status.rate && futureOf(shown.status) === futureOf(status);
  shown = { status, frames };
  if (!isStill) draw();
}

/** @param {string} name */
function ink(name) {
  pen.fillStyle = style.getPropertyValue(`--${name}`);
}

/**
 * @param {string} text
 * @param {number} y
 */
function label(text, y) {
  const letters = [...text];
  ink("muted");
  pen.fillText(letters.length > 9 ? `${letters.slice(0, 8).join("")}…` : text, GUTTER - 8, y, GUTTER - 8);
}

/**
 * The next round number up, so that the scale seldom moves.
 * @param {number} ns
 */
function roundUp(ns) {
  const decade = 10 ** Math.floor(Math.log10(ns));
  return decade * ([1, 2, 3, 4, 6, 8].find((step) => step * decade >= ns) ?? 10);
}

function draw() {
  const width = canvas.clientWidth;
  if (!shown || width <= GUTTER + MIN_SLOT) return;
  const { status } = shown;
  const height = TOP + COST_HEIGHT + GAP + status.schedules.length * (LANE_HEIGHT + GAP) + LATENESS_HEIGHT;
  canvas.style.height = `${height}px`;
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  pen.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(pen, { font: `11px ${style.fontFamily}`, textAlign: "right", textBaseline: "middle" });

  // Whole pixels keep the bars crisp and evenly spaced.
  const slot = Math.max(MIN_SLOT, Math.ceil((width - GUTTER) / FRAMES_KEPT));
  const frames = shown.frames.slice(-Math.floor((width - GUTTER) / slot));
  const left = width - frames.length * slot;
  /** @type {Bar} */
  const bar = (index, bottom, size) => pen.fillRect(left + index * slot, bottom - size, slot - 1, size);

  // An advance can be any length, so it stands on a band of its own and sets no scale while there are other frames.
  ink("raised");
  frames.forEach((frame, index) => isAdvance(frame) && pen.fillRect(left + index * slot, TOP, slot, height - TOP));
  const timed = frames.every(isAdvance) ? frames : frames.filter((frame) => !isAdvance(frame));

  drawCosts(frames, timed, budgetOf(status), width, bar);
  let top = TOP + COST_HEIGHT + GAP;
  status.schedules.forEach((schedule, index) => {
    const peak = Math.max(1, ...timed.map((frame) => frame.steps[index]));
    const steps = frames.map((frame) => Math.min(peak, frame.steps[index]));
    drawLane(schedule.name, steps, top, LANE_HEIGHT, width, bar, () => "Fixed");
    top += LANE_HEIGHT + GAP;
  });
  const lateness = frames.map((frame) => frame.lateness_ns ?? 0);
  drawLane("lateness", lateness, top, LATENESS_HEIGHT, width, bar, (ns) => (ns > budgetOf(status) ? "bad" : "muted"));

  frameAt = (x) => frames[Math.min(frames.length - 1, Math.max(0, Math.floor((x - left) / slot)))]?.frame;
  const future = futureOf(status) ? frames.findIndex(({ frame }) => frame > status.frame) : -1;
  if (future >= 0) drawFuture(left + future * slot, width, height);

  const pointed = pointerX === null ? -1 : Math.floor((pointerX - left) / slot);
  if (frames[pointed]) {
    ink("text");
    pen.globalAlpha = 0.25;
    bar(pointed, height, height - TOP);
  }
  const own = futureOf(status) ? shown.frames.find(({ frame }) => frame === status.frame) : frames.at(-1);
  write("readout", describe(frames[pointed] ?? own, status));
}

/**
 * Veils the frames that going on would drop.
 * @param {number} from
 * @param {number} width
 * @param {number} height
 */
function drawFuture(from, width, height) {
  ink("panel");
  pen.globalAlpha = 0.7;
  pen.fillRect(from, TOP, width - from, height - TOP);
  pen.globalAlpha = 1;
  ink("warn");
  pen.fillRect(from - 1, TOP, 2, height - TOP);
}

/** @typedef {(index: number, bottom: number, size: number) => void} Bar */

/**
 * @param {Frame[]} frames
 * @param {Frame[]} timed those that set the scale
 * @param {number} budget
 * @param {number} width
 * @param {Bar} bar
 */
function drawCosts(frames, timed, budget, width, bar) {
  // Most frames use a sliver of their budget, and would be invisible on its scale, or on that of one spike.
  const costs = timed.map(costOf).sort((a, b) => a - b);
  const usual = Math.max(1000, costs[Math.floor(costs.length * USUAL_SHARE)] ?? budget);
  const peak = wholeBudget.checked ? Math.max(usual, ...costs) : usual;
  const range = roundUp(wholeBudget.checked || peak > budget / 4 ? Math.max(peak, budget) : peak);
  const [floor, scale] = [TOP + COST_HEIGHT, COST_HEIGHT / range];
  for (const ns of [0, range / 2, range]) {
    label(duration(ns), floor - ns * scale - (ns ? 0 : 3));
    ink("line");
    pen.fillRect(GUTTER, Math.round(floor - ns * scale), width, 1);
  }
  const bottoms = frames.map(() => floor);
  STAGES.forEach((stage, s) => {
    ink(stage);
    frames.forEach((frame, index) => {
      const size = Math.min(frame.stages_ns[s] * scale, bottoms[index] - TOP);
      bar(index, bottoms[index], size);
      bottoms[index] -= size;
    });
  });
  frames.map(costOf).forEach((cost, index) => {
    ink(cost > budget && !isAdvance(frames[index]) ? "bad" : "text");
    if (cost > range) bar(index, TOP + 3, 4);
  });
  const isInRange = budget <= range;
  const y = Math.round(floor - budget * scale);
  ink(isInRange ? "bad" : "muted");
  if (isInRange) for (let x = GUTTER; x < width; x += 8) pen.fillRect(x, y, 5, 1);
  pen.fillText(
    isInRange ? `- - budget ${duration(budget)}` : `the budget of ${duration(budget)} is above this scale ↑`,
    width,
    TOP / 2,
  );
}

/**
 * @param {string} name
 * @param {number[]} values
 * @param {number} top
 * @param {number} height
 * @param {number} width
 * @param {Bar} bar
 * @param {(value: number) => string} colour
 */
function drawLane(name, values, top, height, width, bar, colour) {
  label(name, top + height / 2);
  ink("line");
  pen.fillRect(GUTTER, top + height - 1, width, 1);
  const peak = Math.max(1, ...values);
  pen.globalAlpha = 0.7;
  values.forEach((value, index) => {
    if (!value) return;
    ink(colour(value));
    bar(index, top + height, Math.max(1, (value / peak) * height));
  });
  pen.globalAlpha = 1;
}

/**
 * @param {Frame | undefined} frame
 * @param {Status} status
 */
function describe(frame, status) {
  if (!frame && futureOf(status)) return `Frame ${count(status.frame)} is older than the costs that are kept.`;
  if (!frame) return "No frame has run while this loop was watched.";
  return [
    `Frame ${count(frame.frame)}`,
    `delta ${duration(frame.delta_ns)}`,
    ...STAGES.map((stage, index) => `${stage} ${duration(frame.stages_ns[index])}`),
    ...status.schedules.map((schedule, index) => `${schedule.name} ×${count(frame.steps[index])}`),
    frame.lateness_ns === null ? "an advance" : `lateness ${duration(frame.lateness_ns)}`,
  ].join(" · ");
}
