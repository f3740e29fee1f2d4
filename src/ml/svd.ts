// Randomised truncated SVD (Halko, Martinsson and Tropp, 2011) of a sparse or dense matrix, not centred.
import { EigenvalueDecomposition } from "ml-matrix";
import { Random } from "./random.ts";
import {
  type DenseMatrix,
  denseGram,
  newProducts,
  type Products,
  projectDense,
  projectSparse,
  type SparseMatrix,
  sparseGram,
  wholePanels,
} from "./svd/products.ts";

export type { DenseMatrix, SparseMatrix };

export interface SvdOptions {
  size: number;
  seed?: number;
  /** Power iterations. */
  iterations?: number;
  /** Used for dense matrices. The result does not depend on it. */
  threads?: number;
  /** Fits a dense matrix on at most this many evenly spaced rows. */
  maxRows?: number;
}

/** Past the matrix's rank, singular values and components are zero. */
export interface Svd {
  size: number;
  width: number;
  /** Largest first. */
  singularValues: Float64Array;
  /** size × width: the right singular vectors, each with its largest entry positive. */
  components: Float32Array;
}

const OVERSAMPLING = 10;
/** A direction this much shorter than the longest is rounding error. */
const NEGLIGIBLE = 1e-12;

/** Vectors of one length in a kernel's memory. */
class Space {
  readonly #kernel: Products;
  readonly #width: number;

  constructor(kernel: Products, width: number) {
    this.#kernel = kernel;
    this.#width = width;
  }

  zeros(count: number): Float64Array[] {
    return Array.from({ length: count }, () => this.#kernel.allocate(Float64Array, this.#width));
  }

  dot(left: Float64Array, right: Float64Array): number {
    return this.#kernel.exports.dot(left.byteOffset, right.byteOffset, this.#width);
  }

  add(to: Float64Array, from: Float64Array, scale: number): void {
    this.#kernel.exports.addScaled(to.byteOffset, from.byteOffset, scale, this.#width);
  }

  /** Modified Gram-Schmidt, which uses up `vectors`. One that adds no direction gives zeros. */
  orthonormalise(vectors: Float64Array[], basis: Float64Array[]): void {
    vectors.forEach((vector, index) => {
      const before = Math.sqrt(this.dot(vector, vector));
      if (!Number.isFinite(before)) throw new RangeError("the matrix holds a value that is not a finite number");
      for (const earlier of basis.slice(0, index)) this.add(vector, earlier, -this.dot(vector, earlier));
      const after = Math.sqrt(this.dot(vector, vector));
      this.add(basis[index].fill(0), vector, after > before * NEGLIGIBLE ? 1 / after : 0);
    });
  }

  /** With leftᵀ·right = W Λ Wᵀ, returns each λ and its column of right·W·Λ^(-1/2), largest first. */
  whiten(left: Float64Array[], right: Float64Array[]): { value: number; vector: Float64Array }[] {
    if (left.length === 0) return [];
    const products = left.map((row) => right.map((column) => this.dot(row, column)));
    const { realEigenvalues, eigenvectorMatrix } = new EigenvalueDecomposition(products, { assumeSymmetric: true });
    const floor = Math.max(...realEigenvalues) * NEGLIGIBLE;
    return realEigenvalues
      .flatMap((value, index) => {
        if (value <= floor) return [];
        const [vector] = this.zeros(1);
        for (const [row, part] of right.entries())
          this.add(vector, part, eigenvectorMatrix.get(row, index) / Math.sqrt(value));
        return [{ value, vector }];
      })
      .sort((a, b) => b.value - a.value);
  }
}

/** Works on the columns' side alone, so that no array grows with the number of rows. */
export function fitSvd(matrix: SparseMatrix | DenseMatrix, options: SvdOptions): Svd {
  const { size, seed = 0, iterations = 5, threads = 1, maxRows = Number.POSITIVE_INFINITY } = options;
  if (!Number.isInteger(size) || size < 1) throw new RangeError(`size must be a whole number from 1, not ${size}`);
  const { width } = matrix;
  const kernel = newProducts();
  const multiply = "offsets" in matrix ? sparseGram(kernel, matrix) : denseGram(kernel, matrix, threads, maxRows);
  const space = new Space(kernel, width);
  const basis = space.zeros(Math.min(width, wholePanels(size + OVERSAMPLING)));
  const images = space.zeros(basis.length);

  const random = new Random(seed);
  for (const image of images) for (let column = 0; column < width; column++) image[column] = random.uniform() - 0.5;
  for (let iteration = 0; iteration <= iterations; iteration++) {
    space.orthonormalise(images, basis);
    multiply(basis, images);
  }

  // XᵀX is close to F·Fᵀ for this narrow F (Nyström's approximation), whose own SVD is cheap.
  const factor = space.whiten(basis, images).map(({ vector }) => vector);
  const svd = { size, width, singularValues: new Float64Array(size), components: new Float32Array(size * width) };
  for (const [index, { value, vector }] of space.whiten(factor, factor).slice(0, size).entries()) {
    const largest = vector.reduce((best, entry) => (Math.abs(entry) > Math.abs(best) ? entry : best));
    svd.singularValues[index] = Math.sqrt(value);
    svd.components.set(
      vector.map((entry) => entry * Math.sign(largest)),
      index * width,
    );
  }
  return svd;
}

/** Returns rows × size coordinates. A large matrix may be projected in chunks of rows. */
export function project(svd: Svd, matrix: SparseMatrix | DenseMatrix, { threads = 1 } = {}): Float32Array {
  const { size, width } = svd;
  if (matrix.width !== width) throw new RangeError(`the SVD was fitted to ${width} columns, not ${matrix.width}`);
  const components = Array.from({ length: size }, (_, index) =>
    svd.components.subarray(index * width, (index + 1) * width),
  );
  return "offsets" in matrix ? projectSparse(matrix, components) : projectDense(matrix, components, threads);
}
