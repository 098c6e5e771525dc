// These run in order, on one ledger.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { after, test } from "node:test";
import { api, browser, button, confirm, go, scene, visit } from "./browser.js";

after(() => browser.close());

test("a link's token leaves the address at once, and signing in keeps the place", async () => {
  await visit(scene.operator, async (page) => {
    await page.getByRole("heading", { name: "2,503 items need a person" }).waitFor();
    assert.equal(page.url(), `${scene.url}#/`);
    assert.deepEqual(await page.context().cookies(), []);
    await button(page, "Sign out").click();
    assert.equal(await page.evaluate(() => localStorage.length + sessionStorage.length), 0);

    await go(page, encodeURIComponent("退款"));
    await page.getByLabel("Access token").fill("不对");
    await page.keyboard.press("Enter");
    await page.getByText("does not know this token").waitFor();
    await page.getByLabel("Access token").fill(` ${scene.operator} `);
    await page.keyboard.press("Enter");
    await page.getByRole("heading", { name: "退款" }).waitFor();
    await page.getByText("The ledger is clear").waitFor();
  });
  const policy = (await fetch(scene.url)).headers.get("Content-Security-Policy");
  assert.match(policy, /^default-src 'none';(?!.*unsafe).*frame-ancestors 'none'/);
});

test("markup in a key, a reason or a payload stays text", () =>
  visit(scene.operator, async (page) => {
    const expectText = async (text) => {
      await page.locator("main").getByText(text, { exact: true }).first().waitFor();
      assert.equal(await page.locator(":is(main, dialog) :is(img, b, i, script)").count(), 0);
    };
    await go(page, "orders/errors");
    await expectText(scene.markupReason);
    await page.getByRole("link", { name: scene.markupReason }).click();
    await expectText(scene.markupKey);
    await page.keyboard.press("/");
    await page.keyboard.type(`${scene.markupKey}\n`);
    await page.getByText("Search results").waitFor();
    await page.getByRole("link", { name: scene.markupKey }).click();
    await button(page, "Edit and retry").click();
    await expectText(scene.markupReason);
    assert.equal(await page.getByLabel("item.id").inputValue(), scene.markupKey);
    assert.match(await page.locator("pre").first().textContent(), /<i>Fragile<\/i>/);
  }));

test("a search finds part of a key, and a miss says how far back the history reaches", () =>
  visit(scene.reader, async (page) => {
    await go(page, "?key=o-2");
    await page.getByRole("link", { name: "SO-2" }).waitFor();
    await go(page, "?key=never-sent");
    await page.getByText("退款: The history is empty.").waitFor();
  }));

test("the traffic page lists each method as text, and names the setting that is wrong", () =>
  visit(scene.reader, async (page) => {
    const hint = page.getByText("Change method: refund to refunds.");
    await hint.waitFor();
    await page.getByRole("link", { name: "Traffic" }).click();
    await page.getByText("Calls to this replica since").waitFor();
    await hint.waitFor();
    const rows = page.locator("tbody tr");
    const cells = await rows.first().getByRole("cell").allInnerTexts();
    const words = cells.map((cell) => cell.split(/\s+/).join(" "));
    assert.deepEqual(words.slice(0, 4), ["push com.acme.OrderService", "Tracked orders", "3", "0"]);
    assert.match(words[5], /^[\d.]+ m?s$/);
    await rows.getByText(scene.markupKey, { exact: true }).waitFor();
    assert.equal(await page.locator("main img").count(), 0);

    await page.getByLabel("Filter by name").fill("REFUND");
    await page.getByRole("link", { name: "orders" }).waitFor({ state: "detached" });
    assert.equal(await rows.count(), 1);
    await page.getByLabel("Filter by name").fill("never-called");
    await page.getByText("No method matches").waitFor();
  }));

test("a receipt is marked, and has no action", () =>
  visit(scene.operator, async (page) => {
    await page.route("**/items/1/0*", async (request) => {
      const item = await (await request.fetch()).json();
      const find_by = { "item.mobile": "13800138000" };
      await request.fulfill({ json: { ...item, receipt: true, item: null, call: null, find_by } });
    });
    await go(page, "orders/items/1/0");
    await page.getByText("Only a receipt is left").waitFor();
    await page.getByText("13800138000").waitFor();
    assert.equal(await button(page, "Replay").count(), 0);
  }));

test("a read-only token gets no button that changes anything", () =>
  visit(scene.reader, async (page) => {
    for (const [place, text] of [
      ["orders/errors", "credit limit exceeded"],
      ["orders/items?status=ERROR", "SO-2"],
      ["orders/items/1/1", "Timeline"],
      ["orders/items/1/0", "The provider confirmed it"],
    ]) {
      await go(page, place);
      await page.getByText(text).first().waitFor();
      const names = await page.locator("main button").allTextContents();
      const others = names.filter((name) => name !== "Export" && name !== "Apply");
      assert.deepEqual(others, [], place);
    }
  }));

test("a batch of 50,000 items is a short row, which the keyboard can walk", () =>
  visit(scene.operator, async (page) => {
    await go(page, "orders");
    await page.getByLabel("Positions 0 to 949 · Success").focus();
    assert((await page.locator(".ledger .cell").count()) < 100);
    await page.keyboard.press("ArrowRight");
    // The focus outlasts a refresh.
    await page.waitForResponse(/batches/);
    await page.keyboard.press("Enter");
    await page.getByRole("link", { name: "L950", exact: true }).waitFor();
    await page.getByRole("link", { name: "Next page" }).click();
    await page.getByRole("link", { name: "L1050", exact: true }).waitFor();
  }));

test("an error is found, edited and retried, and succeeds", () =>
  visit(scene.operator, async (page) => {
    await page.getByRole("link", { name: "2,503" }).click();
    await page.getByRole("link", { name: "credit limit exceeded" }).click();
    await page.getByRole("link", { name: "SO-2" }).click();
    await button(page, "Edit and retry").click();
    assert.equal(await page.getByLabel("item.customer").inputValue(), "9007199254740993");
    await page.getByLabel("item.amount").fill("plenty");
    await page.getByText("cannot be mended").waitFor();
    assert(await page.locator("dialog .primary").isDisabled());
    await page.getByLabel("item.amount").fill("420");
    await confirm(page, "Retry 1 item", "1 item changed");
    await page.locator("main header").getByText("Success").waitFor();
    await page.getByText("Because of Retry 1 item").waitFor();
    assert.deepEqual((await api("items/1/1")).patches, [{ path: "item.amount", value: "420" }]);
    assert.equal((await api("audit")).records.length, 1);

    await button(page, "Replay").click();
    await confirm(page, "Replay 1 item", "1 item changed");
    await go(page, "?key=SO-2");
    await page.locator("tbody .SUCCESS").nth(1).waitFor();
  }));

test("every page fits a laptop and a phone, in both languages", async () => {
  const laptop = { width: 1280, height: 800 };
  const phone = { width: 375, height: 740 };
  for (const [locale, colorScheme, viewport] of [
    ["en-US", "light", laptop],
    ["zh-CN", "dark", laptop],
    ["en-US", "dark", phone],
    ["zh-CN", "light", phone],
  ]) {
    const tour = async (page) => {
      const look = async (name, sign) => {
        await page.locator(sign).first().waitFor();
        const root = page.locator("html");
        assert.equal(await root.getAttribute("lang"), locale.replace("-US", ""));
        assert(
          await root.evaluate((it) => it.scrollWidth <= it.clientWidth),
          `${name} is too wide`,
        );
        assert.doesNotMatch(await root.innerText(), /undefined|NaN|\[object/, name);
        const path = `${scene.screenshots}/${locale}-${viewport.width}-${name}.png`;
        await page.screenshot({ path, fullPage: viewport === phone });
      };
      await look("sign-in", ".sign-in");
      await page.goto(`${scene.url}#token=${scene.operator}`);
      await look("overview", ".chart");
      for (const [name, place, sign] of [
        ["ledger", "orders", ".ledger"],
        ["errors", "orders/errors", ".groups"],
        ["items", "orders/items?batch=2", "table"],
        ["empty", "退款/errors", ".empty"],
        ["audit", "orders/audit", "table"],
        ["mended", "orders/items/1/1", ".timeline"],
        ["search", "?key=SO-2", "table"],
        ["traffic", "?page=traffic", ".traffic table"],
        ["item", "orders/items/1/2", ".timeline"],
      ]) {
        await go(page, place);
        await look(name, sign);
      }
      await page.locator("main .primary").click();
      await look("edit", "dialog .primary:enabled");
    };
    await visit(null, tour, { locale, colorScheme, viewport, hasTouch: viewport === phone });
  }
});

test("bulk actions are previewed, done in steps, and audited", () =>
  visit(scene.operator, async (page) => {
    const group = (reason) => page.getByRole("listitem").filter({ hasText: reason });
    await go(page, "orders/errors");
    await button(page, "Export").first().click();
    const [file] = await Promise.all([
      page.waitForEvent("download"),
      confirm(page, "Export 2,502 items", "Saved"),
    ]);
    assert.equal((await readFile(await file.path(), "utf8")).match(/,ERROR,/g).length, 2502);

    await button(page, "Pause resends").click();
    await confirm(page, "Pause resends", "Done");
    await button(group("unknown warehouse"), "Retry").click();
    await page.getByText("2,500 items will change").waitFor();
    assert.equal((await api("items/3/950")).status, "ERROR");
    await confirm(page, "Retry 2,500 items", "2,500 items changed");
    assert.equal((await api("items/3/49999")).status, "BLOCKED");
    await button(page, "Resume resends").click();
    await confirm(page, "Resume resends", "Done");
    await group("unknown warehouse").waitFor({ state: "detached" });

    await button(group("credit limit"), "Resolve").click();
    await confirm(page, "Resolve 1 item", "1 item changed");
    await button(group("bold"), "Discard").click();
    await confirm(page, "Discard 1 item", "1 item changed");
    await page.getByText("No errors").waitFor();

    await page.getByRole("link", { name: "Audit" }).click();
    for (const note of ["Export 2,502 items", "Pause resends", "Discard 1 item"]) {
      await page.getByRole("cell", { name: `Because of ${note}` }).waitFor();
    }
    await button(page, "中文").click();
    await page.reload();
    await page.getByRole("cell", { name: "丢弃", exact: true }).waitFor();
  }));

test("a proxy that stops answering is told of, and the page comes back with it", () =>
  visit(scene.operator, async (page) => {
    await page.locator(".chart").waitFor();
    await page.context().setOffline(true);
    await page.getByRole("alert").getByText("may be out of date").waitFor();
    await page.context().setOffline(false);
    await page.getByRole("alert").waitFor({ state: "detached" });
  }));
