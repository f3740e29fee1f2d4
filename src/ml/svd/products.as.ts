// The matrix products of the truncated SVD. Lengths are rounded up to whole SIMD vectors, over zero padding.
import { multiplyTile } from "../tile.lib.as";

export function dot(left: usize, right: usize, length: i32): f64 {
  let even = f64x2.splat(0);
  let odd = even;
  for (let at: usize = 0; at < <usize>length * 8; at += 32) {
    even = f64x2.add(even, f64x2.mul(v128.load(left + at), v128.load(right + at)));
    odd = f64x2.add(odd, f64x2.mul(v128.load(left + at, 16), v128.load(right + at, 16)));
  }
  const sum = f64x2.add(even, odd);
  return f64x2.extract_lane(sum, 0) + f64x2.extract_lane(sum, 1);
}

function add64(to: usize, values: v128): void {
  v128.store(to, f64x2.add(v128.load(to), values));
}

export function addScaled(to: usize, from: usize, scale: f64, length: i32): void {
  const factor = f64x2.splat(scale);
  for (let at: usize = 0; at < <usize>length * 8; at += 16) add64(to + at, f64x2.mul(factor, v128.load(from + at)));
}

/**
 * For a sparse X [rows × width] and panel f64[width × 8]: adds XᵀX·panel to result f64[width × 8] if `twice`,
 * else writes X·panel to result f64[rows × 8].
 */
export function sparseProduct(
  offsets: usize,
  columns: usize,
  values: usize,
  rows: i32,
  panel: usize,
  result: usize,
  twice: bool,
): void {
  for (let row: usize = 0; row < <usize>rows; row++) {
    const start = load<usize>(offsets + 4 * row) * 4;
    const end = load<usize>(offsets + 4 * row, 4) * 4;
    let a = f64x2.splat(0);
    let b = a;
    let c = a;
    let d = a;
    for (let at = start; at < end; at += 4) {
      const value = f64x2.splat(<f64>load<f32>(values + at));
      const line = panel + load<usize>(columns + at) * 64;
      a = f64x2.add(a, f64x2.mul(value, v128.load(line)));
      b = f64x2.add(b, f64x2.mul(value, v128.load(line, 16)));
      c = f64x2.add(c, f64x2.mul(value, v128.load(line, 32)));
      d = f64x2.add(d, f64x2.mul(value, v128.load(line, 48)));
    }
    if (twice) {
      for (let at = start; at < end; at += 4) {
        const value = f64x2.splat(<f64>load<f32>(values + at));
        const line = result + load<usize>(columns + at) * 64;
        add64(line, f64x2.mul(value, a));
        add64(line + 16, f64x2.mul(value, b));
        add64(line + 32, f64x2.mul(value, c));
        add64(line + 48, f64x2.mul(value, d));
      }
    } else {
      v128.store(result + row * 64, a);
      v128.store(result + row * 64, b, 16);
      v128.store(result + row * 64, c, 32);
      v128.store(result + row * 64, d, 48);
    }
  }
}

/** Adds the f32 block[rows × stride]'s Gram matrix to gram f64[stride × stride], on and above the diagonal. */
export function addGram(
  thread: i32,
  threads: i32,
  block: usize,
  rows: i32,
  stride: i32,
  gram: usize,
  tiles: usize,
): void {
  const tile = tiles + thread * 128;
  for (let column = 8 * thread; column < stride; column += 8 * threads) {
    for (let row = 0; row < column + 8; row += 4) {
      multiplyTile(block + 4 * row, 4, 4 * stride, block + 4 * column, 4 * stride, rows, tile, 32);
      for (let pair = 0; pair < 16; pair++) {
        const to = gram + 8 * ((row + (pair >> 2)) * stride + column + 2 * (pair & 3));
        add64(to, f64x2.promote_low_f32x4(v128.load64_zero(tile + 8 * pair)));
      }
    }
  }
}

/** result f32[rows × size] = block[rows × stride] · right[stride × size]. */
export function denseProduct(
  thread: i32,
  threads: i32,
  block: usize,
  rows: i32,
  stride: i32,
  right: usize,
  size: i32,
  result: usize,
): void {
  for (let row = 4 * thread; row < rows; row += 4 * threads) {
    for (let column = 0; column < size; column += 8) {
      const to = result + 4 * (row * size + column);
      multiplyTile(block + 4 * row * stride, 4 * stride, 4, right + 4 * column, 4 * size, stride, to, 4 * size);
    }
  }
}
