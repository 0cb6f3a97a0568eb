// Who this tab is. It lasts through a reload, and another tab is another player.

/** What a browser that refuses storage falls back on. @type {Map<string, string>} */
const memory = new Map();

/** @param {string} key */
function recall(key) {
  try {
    return memory.get(key) ?? sessionStorage.getItem(`arena ${key}`);
  } catch {
    return null;
  }
}

/** @type {(key: string, value: string) => void} */
function remember(key, value) {
  if (memory.get(key) === value) return;
  memory.set(key, value);
  try {
    sessionStorage.setItem(`arena ${key}`, value);
  } catch {
    // The player then lasts as long as the page.
  }
}

/** 128 random bits, which go to the server in a message. */
export function secret() {
  const known = recall("secret");
  if (known && /^[0-9a-f]{32}$/.test(known)) return known;
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  const made = Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
  remember("secret", made);
  return made;
}

/** @param {string} room */
export function lastTeam(room) {
  const team = recall(`team in ${room}`);
  return team === "red" || team === "blue" ? team : null;
}

/** @type {(room: string, team: string) => void} */
export const rememberTeam = (room, team) => remember(`team in ${room}`, team);

/** Another node's page has other storage. A fragment is sent to no server, and that page removes it at once. */
export const linkThatKeepsPlayer = (/** @type {string} */ url) => `${new URL(url)}#player=${secret()}`;

export function adoptPlayerOfLink() {
  const [, given] = location.hash.match(/^#player=([0-9a-f]{32})$/) ?? [];
  if (!given) return;
  remember("secret", given);
  history.replaceState(null, "", location.pathname + location.search);
}
