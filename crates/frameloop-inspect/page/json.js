// Works on JSON as text, since parsing would round the 64-bit numbers that games use for ids and seeds. The text has
// no spaces, as the server writes it, and may be cut off anywhere.

/** Deeper levels are indented no further, so that the text cannot grow with the square of its depth. */
const MAX_INDENT = 32;

/**
 * Arrays of a few numbers stay on one line.
 * @param {string} json
 */
export function indent(json) {
  let depth = 0;
  const line = () => `\n${"  ".repeat(Math.min(depth, MAX_INDENT))}`;
  return json.replace(/"[^"\\]*(?:\\.[^"\\]*)*"?|\{\}|\[[^[\]{}"]{0,80}\]|[[\]{},:]/g, (token) => {
    if (token === ":") return ": ";
    if (token === ",") return `,${line()}`;
    if (token.startsWith('"')) return token;
    if (token.length > 1) return token.replaceAll(",", ", ");
    const opens = token === "{" || token === "[";
    depth = Math.max(0, depth + (opens ? 1 : -1));
    return opens ? token + line() : line() + token;
  });
}
