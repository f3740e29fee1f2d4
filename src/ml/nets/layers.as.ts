// The parts of a net that are not matrix products. Row counts are multiples of 16, and widths of 4.

/** values, gradient, first, second: [length]. Clears the gradient. */
function adamSpan(
  values: usize,
  gradient: usize,
  first: usize,
  second: usize,
  length: i32,
  rate: f32,
  keep: f32,
): void {
  const rates = f32x4.splat(rate);
  const keeps = f32x4.splat(keep);
  const firstShare = f32x4.splat(0.1);
  const secondShare = f32x4.splat(0.001);
  const epsilon = f32x4.splat(1e-8);
  // Without it the moments of a dead unit decay into subnormal numbers, which are slow.
  const floor = f32x4.splat(1e-17);
  for (let at: usize = 0; at < <usize>length * 4; at += 16) {
    const slope = f32x4.add(v128.load(gradient + at), floor);
    let mean = v128.load(first + at);
    let square = v128.load(second + at);
    mean = f32x4.add(mean, f32x4.mul(firstShare, f32x4.sub(slope, mean)));
    square = f32x4.add(square, f32x4.mul(secondShare, f32x4.sub(f32x4.mul(slope, slope), square)));
    const change = f32x4.div(f32x4.mul(rates, mean), f32x4.add(f32x4.sqrt(square), epsilon));
    v128.store(values + at, f32x4.sub(f32x4.mul(keeps, v128.load(values + at)), change));
    v128.store(first + at, mean);
    v128.store(second + at, square);
    v128.store(gradient + at, f32x4.splat(0));
  }
}

/** One step on a whole array, whose running average then moves `share` of the way to it. */
export function adam(
  values: usize,
  gradient: usize,
  first: usize,
  second: usize,
  average: usize,
  length: i32,
  rate: f32,
  keep: f32,
  share: f32,
): void {
  adamSpan(values, gradient, first, second, length, rate, keep);
  const shares = f32x4.splat(share);
  for (let at: usize = 0; at < <usize>length * 4; at += 16) {
    const old = v128.load(average + at);
    v128.store(average + at, f32x4.add(old, f32x4.mul(shares, f32x4.sub(v128.load(values + at), old))));
  }
}

/** One step on the listed entries of a table [entries × width]. stamps: [entries], so that a repeat is skipped. */
export function adamEntries(
  values: usize,
  gradient: usize,
  first: usize,
  second: usize,
  width: i32,
  entries: usize,
  count: i32,
  stamps: usize,
  stamp: i32,
  rate: f32,
): void {
  for (let token = 0; token < count; token++) {
    const entry = <usize>load<i32>(entries + 4 * token);
    if (load<i32>(stamps + 4 * entry) == stamp) continue;
    store<i32>(stamps + 4 * entry, stamp);
    const at = entry * width * 4;
    adamSpan(values + at, gradient + at, first + at, second + at, width, rate, 1);
  }
}

/** mask: [length], each 0 with probability `share` and else 1 / (1 - share). */
export function dropoutMask(mask: usize, length: i32, share: f32, seed: i32): void {
  const kept = f32x4.splat(1 / (1 - share));
  const threshold = i32x4.splat(<i32>(share * 16777216));
  let counter = i32x4.add(i32x4.splat(seed), i32x4(0, 1, 2, 3));
  for (let at: usize = 0; at < <usize>length * 4; at += 16) {
    let hash = i32x4.mul(counter, i32x4.splat(0x2c1b3c6d));
    hash = i32x4.mul(v128.xor(hash, i32x4.shr_u(hash, 15)), i32x4.splat(0x297a2d39));
    v128.store(mask + at, v128.and(kept, i32x4.ge_s(i32x4.shr_u(hash, 8), threshold)));
    counter = i32x4.add(counter, i32x4.splat(4));
  }
}

/** bins: [rows] bytes → output: [rows], (bin - centre) × scale, and 0 for the missing bin. */
export function decodeRanks(bins: usize, output: usize, rows: i32, centre: f32, scale: f32): void {
  const centres = f32x4.splat(centre);
  const scales = f32x4.splat(scale);
  for (let row = 0; row < rows; row += 4) {
    const bin = i32x4.extend_low_i16x8_u(i16x8.extend_low_i8x16_u(v128.load32_zero(bins + row)));
    const value = f32x4.mul(f32x4.sub(f32x4.convert_i32x4_s(bin), centres), scales);
    v128.store(output + 4 * row, v128.andnot(value, i32x4.eq(bin, i32x4.splat(0))));
  }
}

/** bins: [rows] bytes, table: [256] → output: [rows]. */
export function decodeTable(bins: usize, output: usize, rows: i32, table: usize): void {
  for (let row = 0; row < rows; row++) store<f32>(output + 4 * row, load<f32>(table + 4 * <usize>load<u8>(bins + row)));
}

function dot(left: usize, right: usize, width: i32): f32 {
  let sum = f32x4.splat(0);
  for (let at = 0; at < width * 4; at += 16) {
    sum = f32x4.add(sum, f32x4.mul(v128.load(left + at), v128.load(right + at)));
  }
  return (
    f32x4.extract_lane(sum, 0) + f32x4.extract_lane(sum, 1) + f32x4.extract_lane(sum, 2) + f32x4.extract_lane(sum, 3)
  );
}

function addScaled(target: usize, source: usize, width: i32, scale: f32): void {
  const scales = f32x4.splat(scale);
  for (let at = 0; at < width * 4; at += 16) {
    v128.store(target + at, f32x4.add(v128.load(target + at), f32x4.mul(scales, v128.load(source + at))));
  }
}

function vectorOf(table: usize, entries: usize, token: i32, width: i32): usize {
  return table + <usize>load<i32>(entries + 4 * token) * width * 4;
}

/**
 * Adds to each row of `output` a weighted mean of its tokens' vectors. The weights, kept in `shares`, are
 * softmax(query · vector), or equal if `query` is 0.
 * offsets: [rows + 1]; entries, shares: [tokens]; table: [entries × width]; output, query: [rows × stride].
 */
export function poolForward(
  offsets: usize,
  entries: usize,
  shares: usize,
  rows: i32,
  width: i32,
  stride: i32,
  table: usize,
  output: usize,
  query: usize,
): void {
  for (let row = 0; row < rows; row++) {
    const start = load<i32>(offsets + 4 * row);
    const end = load<i32>(offsets + 4 * row, 4);
    const at = row * stride * 4;
    let total = <f32>(end - start);
    if (query) {
      let highest: f32 = -Infinity;
      for (let token = start; token < end; token++) {
        const score = dot(query + at, vectorOf(table, entries, token, width), width);
        store<f32>(shares + 4 * token, score);
        highest = max(highest, score);
      }
      total = 0;
      for (let token = start; token < end; token++) {
        const share = Mathf.exp(load<f32>(shares + 4 * token) - highest);
        store<f32>(shares + 4 * token, share);
        total += share;
      }
    }
    for (let token = start; token < end; token++) {
      const share = (query ? load<f32>(shares + 4 * token) : <f32>1) / total;
      store<f32>(shares + 4 * token, share);
      addScaled(output + at, vectorOf(table, entries, token, width), width, share);
    }
  }
}

/** Adds to the gradients of the table and of the query. Each gradient has the shape of its array. */
export function poolBackward(
  offsets: usize,
  entries: usize,
  shares: usize,
  rows: i32,
  width: i32,
  stride: i32,
  table: usize,
  output: usize,
  query: usize,
  tableGradient: usize,
  outputGradient: usize,
  queryGradient: usize,
): void {
  for (let row = 0; row < rows; row++) {
    const at = row * stride * 4;
    const alongOutput = query ? dot(outputGradient + at, output + at, width) : <f32>0;
    for (let token = load<i32>(offsets + 4 * row); token < load<i32>(offsets + 4 * row, 4); token++) {
      const share = load<f32>(shares + 4 * token);
      const vectorGradient = vectorOf(tableGradient, entries, token, width);
      addScaled(vectorGradient, outputGradient + at, width, share);
      if (!query) continue;
      const vector = vectorOf(table, entries, token, width);
      const scoreGradient = share * (dot(outputGradient + at, vector, width) - alongOutput);
      addScaled(vectorGradient, query + at, width, scoreGradient);
      addScaled(queryGradient + at, vector, width, scoreGradient);
    }
  }
}

/**
 * Filters of three taps, ReLU, and the maximum over positions, without storing the positions' values.
 * input: [length × rows]; weights: [filters × 4], the taps and then the bias; output, winners: [filters × rows].
 * strip: [length × 4], where four rows' inputs lie together.
 */
export function convolveForward(
  input: usize,
  length: i32,
  rows: i32,
  weights: usize,
  filters: i32,
  output: usize,
  winners: usize,
  strip: usize,
): void {
  for (let row = 0; row < rows; row += 4) {
    for (let at = 0; at < length; at++) v128.store(strip + 16 * at, v128.load(input + 4 * (at * rows + row)));
    for (let filter = 0; filter < filters; filter++) {
      const taps = weights + 16 * filter;
      const leftTap = v128.load32_splat(taps);
      const middleTap = v128.load32_splat(taps, 4);
      const rightTap = v128.load32_splat(taps, 8);
      const one = i32x4.splat(1);
      let best = f32x4.splat(-Infinity);
      let winner = i32x4.splat(0);
      let position = i32x4.splat(0);
      for (let at = strip, end = strip + 16 * (length - 2); at < end; at += 16) {
        const sides = f32x4.add(f32x4.mul(leftTap, v128.load(at)), f32x4.mul(rightTap, v128.load(at, 32)));
        const value = f32x4.add(sides, f32x4.mul(middleTap, v128.load(at, 16)));
        winner = i32x4.max_s(winner, v128.and(position, f32x4.gt(value, best)));
        best = f32x4.pmax(best, value);
        position = i32x4.add(position, one);
      }
      const cell = 4 * (filter * rows + row);
      v128.store(output + cell, f32x4.pmax(f32x4.splat(0), f32x4.add(best, v128.load32_splat(taps, 12))));
      v128.store(winners + cell, winner);
    }
  }
}

/** Adds to the weights' gradient. Only the winning position of an active filter has one. */
export function convolveBackward(
  input: usize,
  rows: i32,
  filters: i32,
  output: usize,
  winners: usize,
  outputGradient: usize,
  weightGradient: usize,
): void {
  for (let filter = 0; filter < filters; filter++) {
    let sum = v128.load(weightGradient + 16 * filter);
    for (let row = 0; row < rows; row++) {
      const cell = 4 * (filter * rows + row);
      const at = input + 4 * (load<i32>(winners + cell) * rows + row);
      const patch = f32x4(load<f32>(at), load<f32>(at + 4 * rows), load<f32>(at + 8 * rows), 1);
      const active = f32x4.gt(v128.load32_splat(output + cell), f32x4.splat(0));
      sum = f32x4.add(sum, f32x4.mul(patch, v128.and(active, v128.load32_splat(outputGradient + cell))));
    }
    v128.store(weightGradient + 16 * filter, sum);
  }
}
