import fc from "fast-check";
import { openBert } from "retweet-dag/ml/bert";
import { expect, test } from "vitest";
import { expectedVector, tinyBert, WIDTH } from "./tiny-bert.ts";

const closeTo = (vector, digits) => vector.map((value) => expect.closeTo(value, digits));

test.each([
  [false, 5],
  [true, 1],
])("a vector is the unit mean of the top layer (int8: %s)", async (int8, digits) => {
  const bert = await openBert(tinyBert(), { int8 });
  expect(bert.width).toBe(WIDTH);
  const expected = ["a ##b , c", "z", "e [UNK]"].flatMap(expectedVector);
  expect([...(await bert.encode(["Ab, c", "z", "É ☃"]))]).toEqual(closeTo(expected, digits));
});

test("8-bit products differ from exact ones, slightly", async () => {
  const vector = await (await openBert(tinyBert())).encode(["hello"]);
  const exact = expectedVector("h ##e ##l ##l ##o");
  const distance = Math.hypot(...exact.map((value, at) => value - vector[at]));
  expect(distance).toBeGreaterThan(1e-4);
  expect(distance).toBeLessThan(0.03);
});

test("a long document is cut to the lower limit, and keeps its closing mark", async () => {
  const encode = async (maxTokens) =>
    (await openBert(tinyBert(), { int8: false, maxTokens })).encode([`a ${"b ".repeat(99)}`]);
  expect([...(await encode(4))]).toEqual(closeTo(expectedVector("a b"), 5));
  expect([...(await encode(500))]).toEqual(closeTo(expectedVector(`a${" b".repeat(61)}`), 5));
});

test("a document's bytes depend neither on its neighbours nor on the threads", async () => {
  const [one, two] = await Promise.all([1, 2].map((threads) => openBert(tinyBert(), { threads })));
  const documents = fc.array(fc.string({ unit: fc.constantFrom(..."abc9 ,☃") }), { minLength: 1, size: "large" });
  const property = fc.asyncProperty(documents, async (texts) => {
    expect((await two.encode(texts)).subarray(-WIDTH)).toEqual(await one.encode(texts.slice(-1)));
  });
  await fc.assert(property, { seed: 1, numRuns: 20 });
});

test("a model that is no encoder is refused", async () => {
  await expect(openBert(tinyBert("logits"))).rejects.toThrow("gives logits, but an encoder gives last_hidden_state");
});
