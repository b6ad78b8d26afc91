// usage: node html_report.cjs REPORT.html
// Opens the report in the Chromium on PATH, uses its filter, and prints what it saw as JSON.

const { existsSync } = require("node:fs");
const { delimiter, join } = require("node:path");
const { pathToFileURL } = require("node:url");
const { chromium } = require("playwright-core");

async function main(report) {
  const candidates = process.env.PATH.split(delimiter).map((folder) => join(folder, "chromium"));
  const browser = await chromium.launch({ executablePath: candidates.find(existsSync) });
  const page = await browser.newPage();
  const seen = { requests: 0, errors: [] };
  page.on("request", () => seen.requests++);
  page.on("pageerror", (error) => seen.errors.push(error.message));
  page.on("console", (message) => seen.errors.push(message.text()));
  await page.goto(pathToFileURL(report).href);

  seen.title = await page.title();
  seen.activeElements = await page.locator("script, img").count();
  seen.charts = await page.locator("figcaption").allTextContents();
  const levels = page.locator("figure", { hasText: "Usages by level" }).locator("i");
  const widths = await levels.evaluateAll((bars) => bars.map((bar) => bar.offsetWidth));
  seen.barsByLevel = widths.map((width) => Math.round((3 * width) / Math.max(...widths)));

  const rules = () => page.locator("tr[data-severity]:visible a").allTextContents();
  await page.getByLabel("severity").selectOption("error");
  seen.errorsOnly = await rules();
  await page.getByRole("searchbox").fill("</SCRIPT> title");
  seen.searched = await rules();
  seen.count = await page.locator("output").first().textContent();
  seen.template = await page.locator("tr[data-level]:visible code").allTextContents();

  await browser.close();
  console.log(JSON.stringify(seen));
}

main(process.argv[2]);
