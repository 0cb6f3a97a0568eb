// Measures the contrast of a page's text as the browser has laid it out.

import assert from "node:assert/strict";

/** Runs in the page: each piece of visible text with its contrast, by the formula of WCAG 2. */
function measureContrasts() {
  const pen = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const lineage = (element) => (element ? [...lineage(element.parentElement), element] : []);
  /** Paints the backgrounds from the root down, then the ink, and reads what has come of them. */
  const luminance = (element, ink) => {
    const paint = (colour) => Object.assign(pen, { fillStyle: colour }).fillRect(0, 0, 1, 1);
    [pen.globalAlpha, pen.filter] = [1, "none"];
    paint("white");
    for (const style of lineage(element).map((each) => getComputedStyle(each))) {
      pen.globalAlpha *= Number(style.opacity);
      if (style.filter !== "none") pen.filter = style.filter;
      paint(style.backgroundColor);
    }
    if (ink) paint(ink);
    const linear = (value) => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4);
    const [red, green, blue] = [...pen.getImageData(0, 0, 1, 1).data].map((byte) => linear(byte / 255));
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
  };
  const inks = (element) => {
    const style = getComputedStyle(element);
    const own = [...element.childNodes].filter((node) => node.nodeType === Node.TEXT_NODE).map((node) => node.data);
    const text = element.matches("input:not([type=checkbox], [type=range]), select") ? element.value : own.join("").trim();
    if (element.matches("#timeline")) return ["--muted", "--bad"].map((name) => [name, style.getPropertyValue(name)]);
    if (element.placeholder && !text) return [[element.placeholder, getComputedStyle(element, "::placeholder").color]];
    return text ? [[text, style.color]] : [];
  };
  const visible = [...document.body.querySelectorAll("*")].filter((element) => element.checkVisibility());
  return visible.flatMap((element) =>
    inks(element).map(([text, ink]) => {
      const [dark, light] = [luminance(element), luminance(element, ink)].sort((a, b) => a - b);
      return { text: text.slice(0, 40), ratio: (light + 0.05) / (dark + 0.05) };
    }),
  );
}

/** All text that is on the page now must reach 4.5:1, which is level AA, in both themes. */
export async function assertContrast(page, atLeast = 40) {
  for (const colorScheme of ["dark", "light"]) {
    await page.emulateMedia({ colorScheme });
    const measured = await page.evaluate(measureContrasts);
    assert.ok(measured.length >= atLeast, `only ${measured.length} pieces of text were found`);
    assert.deepEqual(measured.filter(({ ratio }) => !(ratio >= 4.5)), [], colorScheme);
  }
}
