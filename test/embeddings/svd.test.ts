import fc from "fast-check";
import { Matrix, SingularValueDecomposition } from "ml-matrix";
import { Random } from "retweet-dag/ml/random";
import { fitSvd, project } from "retweet-dag/ml/svd";
import { describe, expect, test } from "vitest";

const dense = (rows, width = rows[0].length) => ({ width, values: Float32Array.from(rows.flat()) });

function sparse(rows, width = rows[0].length) {
  const cells = rows.map((row) => [...row.entries()].filter(([, value]) => value !== 0));
  const offsets = [0];
  for (const row of cells) offsets.push(offsets.at(-1) + row.length);
  return {
    width,
    offsets: Int32Array.from(offsets),
    columns: Int32Array.from(cells.flat(), ([column]) => column),
    values: Float32Array.from(cells.flat(), ([, value]) => value),
  };
}

function decaying(rows, width) {
  const random = new Random(1);
  return Array.from({ length: rows }, () => Array.from({ length: width }, (_, at) => random.normal() / (1 + at)));
}

const near = (values) => values.map((value) => expect.closeTo(value, 4));

describe.each([
  ["dense", dense],
  ["sparse", sparse],
])("a %s matrix", (_, form) => {
  test("gives the decomposition worked out by hand, and zeros past its rank", () => {
    const matrix = form([
      [3, 4, 0],
      [0, 0, -2],
      [0, 0, 0],
    ]);
    const svd = fitSvd(matrix, { size: 4 });
    expect([...svd.singularValues]).toEqual(near([5, 2, 0, 0]));
    expect([...svd.components]).toEqual(near([0.6, 0.8, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0]));
    expect([...project(svd, matrix)]).toEqual(near([5, 0, 0, 0, 0, -2, 0, 0, 0, 0, 0, 0]));
  });

  test("agrees with the exact SVD when truncated", () => {
    const rows = decaying(601, 45);
    const exact = new SingularValueDecomposition(rows);
    const svd = fitSvd(form(rows), { size: 9 });
    expect([...svd.singularValues]).toEqual(near(exact.diagonal.slice(0, 9)));
    const expected = new Matrix(rows).mmul(exact.rightSingularVectors.subMatrix(0, 44, 0, 8)).to1DArray();
    const errors = project(svd, form(rows)).map((value, at) => Math.abs(Math.abs(value) - Math.abs(expected[at])));
    expect(Math.max(...errors)).toBeLessThan(1e-3);
  });

  test("agrees with the exact SVD when most columns occur in one row only", () => {
    const rows = decaying(12, 40).map((row, index) =>
      row.map((value, at) => (at < 3 || at % 14 === index ? value : 0)),
    );
    const exact = new SingularValueDecomposition(rows, { autoTranspose: true });
    const svd = fitSvd(form(rows), { size: 5 });
    expect([...svd.singularValues]).toEqual(near(exact.diagonal.slice(0, 5)));
    const expected = exact.rightSingularVectors.subMatrix(0, 39, 0, 4).transpose().to1DArray();
    expect([...svd.components].map(Math.abs)).toEqual(near(expected.map(Math.abs)));
  });

  test("of any small shape and rank keeps its sum of squares", () => {
    const matrices = fc
      .integer({ min: 1, max: 9 })
      .chain((width) =>
        fc.array(fc.array(fc.integer({ min: -2, max: 2 }), { minLength: width, maxLength: width }), { minLength: 1 }),
      );
    const squares = (values) => values.reduce((sum, value) => sum + value * value, 0);
    const property = fc.property(matrices, (rows) => {
      const svd = fitSvd(form(rows), { size: 9 });
      expect([squares(svd.singularValues), squares(project(svd, form(rows)))]).toEqual(
        Array(2).fill(expect.closeTo(squares(rows.flat()), 3)),
      );
    });
    fc.assert(property, { seed: 1, numRuns: 30 });
  });

  test("may be empty, but not hold NaN", () => {
    expect([...fitSvd(form([], 0), { size: 2 }).singularValues]).toEqual([0, 0]);
    expect([...fitSvd(form([], 3), { size: 2 }).singularValues]).toEqual([0, 0]);
    expect(() => fitSvd(form([[1, Number.NaN]]), { size: 1 })).toThrow("not a finite number");
  });
});

test("threads change no byte", () => {
  const matrix = dense(decaying(300, 40));
  const svd = fitSvd(matrix, { size: 5 });
  expect(fitSvd(matrix, { size: 5, threads: 3 })).toEqual(svd);
  expect(project(svd, matrix, { threads: 3 })).toEqual(project(svd, matrix));
});

test("maxRows fits on evenly spaced rows", () => {
  expect([...fitSvd(dense([[3], [100], [4], [100]]), { size: 1, maxRows: 2 }).singularValues]).toEqual(near([5]));
});
