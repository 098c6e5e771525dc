// Chromium, and the scene that tests/e2e/console.rs has set.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";

/** @typedef {import("playwright-core").Page} Page */

assert(process.env.SCENE, "run these with `cargo test --test e2e console`");

/** @type {Record<string, string>} */
export const scene = JSON.parse(process.env.SCENE);

const onPath = process.env.PATH.split(delimiter).map((folder) => join(folder, "chromium"));
const executablePath = process.env.CHROMIUM ?? onPath.find(existsSync);
assert(executablePath, "chromium is not on PATH: install it, or set CHROMIUM");

export const browser = await chromium.launch({
  executablePath,
  args: ["--disable-gpu", "--disable-quic", "--disable-sync", "--no-proxy-server"],
});

/**
 * Plays in a new browser profile. Any script error, broken policy, pop-up, missing file, request
 * to another host or token in an address fails the test.
 * @param {string | null} token
 * @param {(page: Page) => Promise<void>} play
 * @param {import("playwright-core").BrowserContextOptions} [options]
 */
export async function visit(token, play, options = {}) {
  const context = await browser.newContext({ locale: "en-US", ...options });
  const [page, faults] = [await context.newPage(), []];
  page.setDefaultTimeout(60_000);
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("dialog", (popUp) => popUp.dismiss(faults.push(popUp.message())));
  page.on("console", (line) => {
    const isOfApi = line.location().url.includes("/api/v1/");
    if (line.type() === "error" && !isOfApi) faults.push(`${line.text()} ${line.location().url}`);
  });
  page.on("request", (request) => {
    const url = request.url().replace(/^blob:/, "");
    if (!url.startsWith(scene.url) || url.split("#")[0].includes(scene.operator)) faults.push(url);
  });
  try {
    await page.goto(token ? `${scene.url}#token=${token}` : scene.url);
    await play(page);
  } finally {
    await context.close();
    assert.deepEqual(faults, []);
  }
}

/**
 * @param {Page} page
 * @param {string} place
 */
export function go(page, place) {
  return page.goto(`${scene.url}#/${place}`);
}

/**
 * @param {Page | import("playwright-core").Locator} within
 * @param {string} name
 */
export function button(within, name) {
  return within.getByRole("button", { name, exact: true });
}

/**
 * Confirms the open dialog with a double click, waits for `result`, and closes it.
 * @param {Page} page
 * @param {string} name
 * @param {string} result
 */
export async function confirm(page, name, result) {
  const dialog = page.getByRole("dialog");
  await dialog.getByLabel("Note").fill(`Because of ${name}`);
  await button(dialog, name).dblclick();
  await dialog.getByText(result).waitFor();
  await button(dialog, "Close").click();
}

/** @param {string} path Below the route. */
export async function api(path) {
  const headers = { Authorization: `Bearer ${scene.operator}` };
  return (await fetch(`${scene.url}api/v1/routes/orders/${path}`, { headers })).json();
}
