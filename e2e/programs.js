// Builds the Rust programs that the tests run.

import { execFileSync } from "node:child_process";

/** For the whole workspace and with an example, the features are those of `cargo test`, so nothing is built twice. */
const BUILD = "build --workspace --bin arena --bin cards --bin tag --example demo --example js_fixture --example nodes --message-format=json-render-diagnostics";

let messages;

export function programPath(name) {
  const options = { encoding: "utf8", stdio: ["ignore", "pipe", "inherit"], maxBuffer: 1 << 26 };
  messages ??= execFileSync("cargo", BUILD.split(" "), options).trim().split("\n").map((line) => JSON.parse(line));
  return messages.find((message) => message.executable && message.target.name === name).executable;
}
