// Opens the report in real Chromium: Debian's `chromium` package, or the program that CHROMIUM names.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";
import { afterAll, expect, onTestFinished, test, vi } from "vitest";
import { write } from "../pipeline/project.ts";
import { DAG, dag, MARKUP, study } from "../report/project.ts";

const browser = await chromium.launch({ executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium" });
afterAll(() => browser.close());

async function open(root, options = {}) {
  const page = await browser.newPage({ offline: true, ...options });
  const [requests, errors] = [[], []];
  page.on("request", (request) => requests.push(request.url()));
  page.on("pageerror", (error) => errors.push(error.message));
  page.on("console", (message) => errors.push(message.text()));
  const url = pathToFileURL(join(root, "out/report.html")).href;
  await page.goto(url);
  for (const chart of await page.locator(".chart").all()) await chart.locator("> *").waitFor();
  return { page, errors, others: requests.filter((each) => each !== url) };
}

test("it draws everything offline, in light, dark and narrow, and users' text stays text", async () => {
  const root = study();
  dag(root, "sweep", "--grid", "loss=0.3,0.1,0.2");
  dag(root, "run", "--set", `tag=${MARKUP}`);
  dag(root, "report");

  const backgrounds = [];
  for (const [colorScheme, width] of [
    ["light", 1280],
    ["dark", 360],
  ]) {
    const { page, errors, others } = await open(root, { colorScheme, viewport: { width, height: 800 } });
    const card = (title) => page.locator(".card", { has: page.locator("> figcaption", { hasText: title }) });
    const marks = (title, mark) => card(title).locator(`g[aria-label=${mark}] :is(path, circle, rect)`).count();
    expect(await page.locator(".problem, img").count()).toBe(0);
    expect([await marks(/^line/, "line"), await marks(/^dot/, "dot")]).toEqual([2, 6]);
    expect([await marks(/^bar/, "bar"), await marks(/^heatmap/, "cell")]).toEqual([6, 6]);
    expect([await marks("Across runs", "line"), await marks("Sweep 1", "dot")]).toEqual([1, 3]);
    expect(await marks("Timeline", "bar")).toBe(1);
    expect(await page.locator(".ranked").innerText()).toMatch(/loss\s+0\.5\s+best 0\.1, run 2/);

    const table = page.locator("#figures table");
    expect(await table.locator("td").allTextContents()).toEqual([MARKUP, "2", "b", "1"]);
    await table.getByRole("button", { name: "n", exact: true }).click();
    expect(await table.locator("td").allTextContents()).toEqual(["b", "1", MARKUP, "2"]);

    expect([await page.locator(".box").count(), await page.locator(".edge").count()]).toEqual([2, 1]);
    await page.locator(".box", { hasText: "score" }).click();
    expect(await page.locator("#tasks tbody tr").allInnerTexts()).toEqual([
      expect.stringMatching(/^score\s+up to date/),
    ]);

    expect(await page.evaluate(() => [window.ran, document.documentElement.scrollWidth])).toEqual([undefined, width]);
    expect([errors, others]).toEqual([[], []]);
    backgrounds.push(await page.evaluate(() => getComputedStyle(document.body).backgroundColor));
  }
  expect(backgrounds).toEqual(["rgb(245, 246, 249)", "rgb(15, 18, 24)"]);
});

test("under dag watch, an open page follows an edit", async () => {
  const root = study();
  const watch = spawn(process.execPath, [DAG, "watch"], { cwd: root, stdio: "ignore" });
  const ended = once(watch, "exit");
  onTestFinished(() => watch.kill() && ended);
  await vi.waitUntil(() => existsSync(join(root, "cache/report-time.js")), { timeout: 60_000 });
  const { page } = await open(root);
  expect(await page.locator(".ranked strong").innerText()).toBe("0.5");

  write(root, {
    "pipeline.yaml": readFileSync(join(root, "pipeline.yaml"), "utf8").replace("loss: 0.5", "loss: 0.125"),
  });
  await page.locator(".ranked strong", { hasText: "0.125" }).waitFor({ timeout: 60_000 });
  expect(await page.locator("#runs tbody tr").count()).toBe(2);
});
