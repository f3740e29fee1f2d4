import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Bundle, BundleWriter } from "retweet-dag/table/bundle";
import { afterAll, expect, test } from "vitest";

const folder = mkdtempSync(join(tmpdir(), "bundle-"));
afterAll(() => rmSync(folder, { recursive: true }));

test("arrays come back by name, views and empty ones too", () => {
  const path = join(folder, "a.bin");
  const view = Float32Array.of(9, 1.5, Number.NaN).subarray(1);
  new BundleWriter(path)
    .add("odd", Uint8Array.of(7))
    .add("view", view)
    .add("none", new Int32Array(0))
    .finish({ of: "é" });
  const bundle = new Bundle(path);
  expect(bundle.about).toEqual({ of: "é" });
  expect([...bundle.read("view", "Float32Array")]).toEqual([1.5, Number.NaN]);
  expect(bundle.read("none", "Int32Array")).toHaveLength(0);
  expect(() => bundle.read("odd", "Int32Array")).toThrow('no Int32Array named "odd"');
});

test("another version, or another kind of file, is refused by name", () => {
  const path = join(folder, "b.bin");
  new BundleWriter(path).finish(null);
  writeFileSync(path, readFileSync(path, "latin1").replace('"version":1', '"version":9'), "latin1");
  expect(() => new Bundle(path)).toThrow("b.bin has format 9");
  writeFileSync(path, "x");
  expect(() => new Bundle(path)).toThrow("b.bin is cut short");
});
