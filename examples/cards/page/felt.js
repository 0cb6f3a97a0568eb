// Draws the table as one player sees it.

/** @import { Card, View } from "./types.js" */

const RANKS = ["2", "4", "5", "6", "7", "J", "Q", "K", "3", "A"];
const NAMES = ["two", "four", "five", "six", "seven", "jack", "queen", "king", "three", "ace"];
const POINTS = [0, 0, 0, 0, 0, 2, 3, 4, 10, 11];
/** The selector keeps a phone from drawing them as emoji. */
const SUITS = { Clubs: "♣\ufe0e", Diamonds: "♦\ufe0e", Hearts: "♥\ufe0e", Spades: "♠\ufe0e" };

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {Card | null} card `null` lies face down */
const nameOf = (card) => (card ? `${NAMES[card.rank]} of ${card.suit.toLowerCase()}` : "a hidden card");

/**
 * @param {Card | null} card
 * @param {string} tag
 */
function draw(card, tag) {
  const element = document.createElement(tag);
  element.className = `card ${card?.suit ?? "back"}`;
  element.ariaLabel = nameOf(card);
  if (tag !== "button") element.role = "img";
  const parts = card ? [RANKS[card.rank] + SUITS[card.suit], SUITS[card.suit], POINTS[card.rank] ? `+${POINTS[card.rank]}` : ""] : [];
  element.append(...parts.map((textContent) => Object.assign(document.createElement("span"), { textContent })));
  return element;
}

/**
 * A card that lies there already stays, so that only new ones are seen to arrive, and the focus is kept.
 * @param {string} id
 * @param {(Card | null)[]} cards
 */
function lay(id, cards, tag = "div") {
  const place = byId(id);
  const old = /** @type {HTMLElement[]} */ ([...place.children]);
  const wanted = cards.map((card) => {
    const index = old.findIndex((element) => element.ariaLabel === nameOf(card));
    return index < 0 ? draw(card, tag) : old.splice(index, 1)[0];
  });
  for (const gone of old) gone.remove();
  for (const [index, element] of wanted.entries()) if (place.children[index] !== element) place.insertBefore(element, place.children[index] ?? null);
  return wanted;
}

/**
 * @param {View} view
 * @param {number} me the seat
 * @param {number} secondsLeft of the turn
 * @param {(card: Card) => void} play
 */
export function drawFelt({ names, hand, held, stock, trump, points, turn, led, last_trick, seat }, me, secondsLeft, play) {
  const them = 1 - me;
  const isOver = held[0] + held[1] === 0;
  const isMine = turn === seat && !isOver && names.length === 2;
  const until = new Date(Date.now() + 1000 * secondsLeft).toLocaleString([], { weekday: "long", hour: "numeric", minute: "2-digit" });
  const texts = {
    "their-name": names[them] ?? "",
    "their-points": `${points[them]} points`,
    "my-name": names[me],
    "my-points": `${points[me]} points`,
    "stock-note": `${trump.suit} are trumps${stock ? ` · ${stock} left` : ""}`,
    "trick-note": led ? `${turn === me ? names[them] : "You"} led` : last_trick ? `${turn === me ? "You" : names[them]} took the trick` : "",
    turn: isOver ? "That was the last trick" : isMine ? `Your turn, until ${until}` : `Waiting for ${names[them]}`,
  };
  for (const [id, text] of Object.entries(texts)) byId(id).textContent = text;
  document.title = isMine ? "Your turn · Briscola" : "Briscola";
  byId("felt").className = isMine ? "mine" : "";
  byId("trick").classList.toggle("taken", !led);

  lay("their-hand", Array(held[them]).fill(null));
  lay("stock", stock ? [trump, null] : []);
  lay("trick", led ? [led] : last_trick ? [last_trick[them], last_trick[me]] : []);
  for (const [index, button] of lay("hand", hand, "button").entries()) {
    button.ariaDisabled = String(!isMine);
    button.onclick = () => {
      if (button.ariaDisabled === "true") return;
      // A second tap would be played too if this card takes the trick.
      for (const other of byId("hand").children) other.ariaDisabled = "true";
      play(hand[index]);
    };
  }
}
