import { Room } from "/play/js/frameloop.js";

/** @typedef {{x: number, y: number, score: number}} Runner */

sessionStorage.secret ??= crypto.getRandomValues(new Uint8Array(32)).join("");
/** @type {Room<{runners: Record<string, Runner>, it: number | bigint | null}>} */
const room = new Room("/play", { room: "tag", token: sessionStorage.secret });

const keys = new Set();
addEventListener("keydown", (event) => keys.add(event.key));
addEventListener("keyup", (event) => keys.delete(event.key));
addEventListener("blur", () => keys.clear());
const held = (/** @type {string} */ arrow) => Number(keys.has(`Arrow${arrow}`));
room.control(() => [held("Right") - held("Left"), held("Down") - held("Up")]);

const me = room.predict(
  (view) => view.runners[String(room.player)],
  (runner, [dx, dy]) => {
    runner.x = Math.min(Math.max(runner.x + 4 * dx, 20), 780);
    runner.y = Math.min(Math.max(runner.y + 4 * dy, 20), 480);
  },
);

const [line] = document.getElementsByTagName("p");
const [canvas] = document.getElementsByTagName("canvas");
const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
Object.assign(pen, { font: "bold 18px system-ui", textAlign: "center", strokeStyle: "#ff5d5d", lineWidth: 6 });

function draw() {
  requestAnimationFrame(draw);
  const advice = room.view?.it === room.player ? "You are it. Catch someone" : "Run away";
  const isWell = room.state === "playing" || room.state === "moving"; // A deploy of under 3 s shows no message.
  const text = isWell ? `${advice} with the arrow keys!` : room.reason || room.state;
  if (line.textContent !== text) line.textContent = text;

  pen.clearRect(0, 0, 800, 500);
  for (const [player, smoothed] of Object.entries(room.smooth()?.runners ?? {})) {
    const isMe = player === String(room.player);
    const { x, y, score } = (isMe && me.value) || smoothed;
    pen.beginPath();
    pen.arc(x, y, 20, 0, 2 * Math.PI);
    pen.fillStyle = isMe ? "#ffd166" : "#7cc4ff";
    pen.fill();
    if (player === String(room.view.it)) pen.stroke();
    pen.fillStyle = "#10151f";
    pen.fillText(String(score), x, y + 6);
  }
}
draw();
