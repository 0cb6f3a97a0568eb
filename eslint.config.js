import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["**/target/", "crates/frameloop-net/js/"] },
  js.configs.recommended,
  { files: ["**/page/*.js", "clients/js/src/**/*.js"], languageOptions: { globals: globals.browser } },
  { files: ["crates/frameloop-bench/*.js"], languageOptions: { globals: globals.node } },
  // Tests run in Node, and hand some of their functions to the browser.
  { files: ["e2e/*.js", "clients/js/bench.js"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
  {
    rules: {
      eqeqeq: ["error", "smart"],
      "no-var": "error",
      "prefer-const": "error",
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({
          property,
          message: "Names and messages from a game must stay text: use textContent.",
        })),
      ],
    },
  },
];
