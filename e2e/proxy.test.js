// Arena behind a real nginx on loopback.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { test } from "node:test";

import { playing } from "./arena-tools.js";
import { startArena, startBrowser, tempFolder, until } from "./harness.js";

const TOKEN = "correct-horse-battery";
const read = (path) => readFileSync(new URL(`../${path}`, import.meta.url), "utf8");
const ADVISED = read("examples/arena/nginx.conf");
const PASS = "location / { proxy_pass http://127.0.0.1:7878; }";

/** Serves these lines of a `server` block on a free port, with arena's address in place of the default. */
async function startNginx(t, arena, lines) {
  const [folder, probe] = [tempFolder(t), createServer().listen(0, "127.0.0.1")];
  await once(probe, "listening");
  const { port } = probe.address();
  await once(probe.close(), "close");
  const temps = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((kind) => `${kind}_temp_path ${kind};`).join(" ");
  const server = `listen 127.0.0.1:${port};\n${lines.replace("127.0.0.1:7878", new URL(arena.url).host)}`;
  const config = `daemon off; master_process off; pid pid; events {} http { access_log off; ${temps} server { ${server} } }`;
  writeFileSync(join(folder, "nginx.conf"), config);
  const program = process.env.NGINX ?? (existsSync("/usr/sbin/nginx") ? "/usr/sbin/nginx" : "nginx");
  const nginx = spawn(program, ["-p", folder, "-c", "nginx.conf", "-e", "stderr"], { stdio: ["ignore", "ignore", "inherit"] });
  // Its folder is gone by then, and a clean end would complain of that.
  t.after(() => nginx.kill("SIGKILL"));
  await once(nginx, "spawn");
  const url = `http://127.0.0.1:${port}/`;
  await until(() => (assert.equal(nginx.exitCode, null), fetch(url).catch(() => false)));
  return url;
}

test("the manual shows the configuration that is tested", () => {
  assert.ok(read("docs/arena.md").includes(`\`\`\`nginx\n${ADVISED}\`\`\``));
});

test("through a proxy, an arena that was given no token takes no command and shows no metrics", async (t) => {
  const arena = await startArena(t);
  const url = await startNginx(t, arena, PASS);
  assert.equal((await fetch(`${url}inspect/api/loops/arena-1/pause`, { method: "POST" })).status, 401);
  assert.equal((await fetch(`${url}metrics`)).status, 401);
  assert.equal((await arena.ask()).paused, false);
});

test("behind nginx's defaults, the page says that a proxy may be in the way", async (t) => {
  const page = await (await startBrowser(t)).open(await startNginx(t, await startArena(t), PASS));
  await page.getByText("a proxy may be in the way").waitFor();
});

test("with the advised lines, the game plays under a name, and the inspector and the metrics answer to the token alone", async (t) => {
  const arena = await startArena(t, "--token", TOKEN, "--hostname", "game.localhost");
  const url = await startNginx(t, arena, ADVISED);
  const status = async (path, headers) => (await fetch(url + path, { headers })).status;
  for (const path of ["inspect/api/loops", "metrics"]) {
    assert.equal(await status(path), 401);
    assert.equal(await status(path, { authorization: `Bearer ${TOKEN}` }), 200);
  }

  // Chromium takes every name under localhost for loopback.
  const [{ open }, named] = [await startBrowser(t), url.replace("127.0.0.1", "game.localhost")];
  const game = await open(named);
  await playing(game);
  const inspector = await open(`${named}inspect/#token=${TOKEN}`);
  await inspector.locator("#pause").click();
  await game.locator("#banner", { hasText: "Paused" }).waitFor();
});
