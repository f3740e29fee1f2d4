// Finds the best split of a histogram: i32[bins / 4][2][4], the running sums of gradients and hessians.

@unmanaged
export class Column {
  /** Its histogram in slot 0, and that one's size. */
  histogram: usize;
  bytes: usize;
  commonBin: usize;
  categorical: i32;
  /** Two Founds. */
  found: usize;
}

/** In the units of the rounded gradients and hessians. */
@unmanaged
export class Limits {
  symmetric: f32;
  l1: f32;
  l2: f32;
  minHessian: f32;
  minRows: f32;
}

@unmanaged
export class Found {
  /** A bit for each category's bin that goes left. */
  lowSet: v128;
  highSet: v128;
  /** Comparable between columns; negative if there is no split. */
  score: f32;
  lastLeftBin: i32;
  missingLeft: i32;
  leftGradient: i32;
  leftHessian: i32;
}

// As in LightGBM, a split of many categories is held back by a prior worth some rows, and takes a limited number.
const FEW_CATEGORIES = 4;
const CATEGORY_PRIOR_ROWS: f32 = 10;
const MAX_CATEGORIES_LEFT = 32;

function gradientUpTo(histogram: usize, bin: i32): i32 {
  return bin < 0 ? 0 : load<i32>(histogram + 32 * (bin >> 2) + 4 * (bin & 3));
}

function hessianUpTo(histogram: usize, bin: i32): i32 {
  return gradientUpTo(histogram + 16, bin);
}

function inBin(sums: usize, bin: i32): i32 {
  return gradientUpTo(sums, bin) - gradientUpTo(sums, bin - 1);
}

function shrink(gradient: v128, l1: v128): v128 {
  return f32x4.pmax(f32x4.sub(f32x4.abs(f32x4.convert_i32x4_s(gradient)), l1), f32x4.splat(0));
}

/** left² / leftWeight + right² / rightWeight, with one division. */
function splitScore(left: v128, right: v128, leftWeight: v128, rightWeight: v128): v128 {
  const sum = f32x4.add(f32x4.mul(f32x4.mul(left, left), rightWeight), f32x4.mul(f32x4.mul(right, right), leftWeight));
  return f32x4.div(sum, f32x4.mul(leftWeight, rightWeight));
}

function weigh(hessian: v128, l2: v128): v128 {
  return f32x4.add(f32x4.convert_i32x4_s(hessian), l2);
}

/** Four candidates' scores, which are negative where a side would be lighter than `least`. */
function limitedScore(
  gradient: v128,
  hessian: v128,
  gradients: v128,
  hessians: v128,
  l1: v128,
  l2: v128,
  least: v128,
): v128 {
  const rightHessian = i32x4.sub(hessians, hessian);
  const left = inline.always(shrink(gradient, l1));
  const right = inline.always(shrink(i32x4.sub(gradients, gradient), l1));
  const score = inline.always(splitScore(left, right, weigh(hessian, l2), weigh(rightHessian, l2)));
  return v128.bitselect(f32x4.splat(-1), score, i32x4.gt_s(least, i32x4.min_s(hessian, rightHessian)));
}

/** Histograms hold no counts, so a number of rows stands for that many of the node's average hessian. */
function leastHessian(total: i32, rows: i32, limits: Limits): i32 {
  const byRows = ((<f64>limits.minRows - 0.5) * <f64>total) / <f64>rows;
  return <i32>min(ceil(max(max(byRows, <f64>limits.minHessian), 1)), <f64>i32.MAX_VALUE);
}

function scanThresholds(
  histogram: usize,
  bytes: usize,
  least: i32,
  limits: Limits,
  missingLeft: bool,
  found: Found,
): void {
  const missingGradient = missingLeft ? 0 : gradientUpTo(histogram, 0);
  const missingHessian = missingLeft ? 0 : hessianUpTo(histogram, 0);
  const gradients = v128.load32_splat(histogram + bytes - 20);
  const hessians = v128.load32_splat(histogram + bytes - 4);
  const l1 = f32x4.splat(limits.l1);
  const l2 = f32x4.splat(limits.l2);
  let best = f32x4.splat(-1);
  let bestAt = i32x4.splat(0);
  for (let at: usize = 0; at < bytes; at += 32) {
    const gradient = i32x4.sub(v128.load(histogram + at), i32x4.splat(missingGradient));
    const hessian = i32x4.sub(v128.load(histogram + at, 16), i32x4.splat(missingHessian));
    const score = inline.always(limitedScore(gradient, hessian, gradients, hessians, l1, l2, i32x4.splat(least)));
    bestAt = i32x4.max_s(bestAt, v128.and(i32x4.splat(<i32>at), f32x4.gt(score, best)));
    best = f32x4.pmax(best, score);
  }
  for (let lane = 0; lane < 4; lane++) {
    const score = f32x4.extract_lane(best, 0);
    const bin = i32x4.extract_lane(bestAt, 0) / 8 + lane;
    best = v128.shuffle<i32>(best, best, 1, 2, 3, 0);
    bestAt = v128.shuffle<i32>(bestAt, bestAt, 1, 2, 3, 0);
    const winsTie = score == found.score && found.missingLeft == <i32>missingLeft && bin < found.lastLeftBin;
    if (score <= found.score && !winsTie) continue;
    found.score = score;
    found.lastLeftBin = bin;
    found.missingLeft = <i32>missingLeft;
    found.leftGradient = gradientUpTo(histogram, bin) - missingGradient;
    found.leftHessian = hessianUpTo(histogram, bin) - missingHessian;
  }
}

/** Tries missing values on both sides. If the node has none, they will follow the heavier side. */
export function findThreshold(histogram: usize, bytes: usize, rows: i32, limits: Limits, found: Found): void {
  const total = load<i32>(histogram + bytes - 4);
  const least = leastHessian(total, rows, limits);
  found.score = -1;
  if (total / 2 < least) return;
  scanThresholds(histogram, bytes, least, limits, false, found);
  if (gradientUpTo(histogram, 0) | hessianUpTo(histogram, 0))
    scanThresholds(histogram, bytes, least, limits, true, found);
  else found.missingLeft = <i32>(found.leftHessian > total - found.leftHessian);
}

/** Shell sort of i64[count]. */
function sortKeys(keys: usize, count: i32): void {
  for (let gap = 40; gap > 0; gap /= 3) {
    for (let next = gap; next < count; next++) {
      const key = load<i64>(keys + 8 * next);
      let at = next;
      for (; at >= gap && load<i64>(keys + 8 * (at - gap)) > key; at -= gap) {
        store<i64>(keys + 8 * at, load<i64>(keys + 8 * (at - gap)));
      }
      store<i64>(keys + 8 * at, key);
    }
  }
}

/** Tries the sets that grow from the key at `first` in a direction. A key's low byte is its bin. */
function scanSets(
  histogram: usize,
  bytes: usize,
  first: usize,
  step: i32,
  most: i32,
  least: i32,
  l1: f32,
  l2: f32,
  found: Found,
): void {
  const gradients = v128.load32_splat(histogram + bytes - 20);
  const hessians = v128.load32_splat(histogram + bytes - 4);
  let gradient = 0;
  let hessian = 0;
  let bestSize = 0;
  for (let size = 0; size < most; size++) {
    const bin = <i32>load<u8>(first + step * size);
    gradient += inBin(histogram, bin);
    hessian += inBin(histogram + 16, bin);
    const scores = limitedScore(
      i32x4.splat(gradient),
      i32x4.splat(hessian),
      gradients,
      hessians,
      f32x4.splat(l1),
      f32x4.splat(l2),
      i32x4.splat(least),
    );
    if (f32x4.extract_lane(scores, 0) <= found.score) continue;
    found.score = f32x4.extract_lane(scores, 0);
    found.leftGradient = gradient;
    found.leftHessian = hessian;
    bestSize = size + 1;
  }
  if (bestSize == 0) return;
  found.lowSet = found.highSet = i32x4.splat(0);
  for (let size = 0; size < bestSize; size++) {
    const bin = <i32>load<u8>(first + step * size);
    const byte = changetype<usize>(found) + (bin >> 3);
    store<u8>(byte, <i32>load<u8>(byte) | (1 << (bin & 7)));
  }
}

/** Sends left one of a few categories or, of many, those with the lowest or highest gradients. keys: i64[256]. */
export function findCategorySplit(
  histogram: usize,
  bytes: usize,
  rows: i32,
  limits: Limits,
  found: Found,
  keys: usize,
): void {
  const total = load<i32>(histogram + bytes - 4);
  const least = leastHessian(total, rows, limits);
  const bins = <i32>bytes / 8;
  let present = 0;
  for (let bin = 1; bin < bins; bin++) present += <i32>(inBin(histogram + 16, bin) > 0);
  const prior: f32 = present <= FEW_CATEGORIES ? 0 : (CATEGORY_PRIOR_ROWS * <f32>total) / <f32>rows;
  let count = 0;
  for (let bin = 1; bin < bins; bin++) {
    const hessian = <f32>inBin(histogram + 16, bin);
    if (hessian == 0 || hessian < prior) continue;
    const bits = reinterpret<i32>(<f32>inBin(histogram, bin) / (hessian + prior));
    store<i64>(keys + 8 * count++, ((<i64>(bits ^ ((bits >> 31) >>> 1))) << 32) | bin);
  }
  found.score = -1;
  if (present <= FEW_CATEGORIES) {
    for (let at = 0; at < count; at++)
      scanSets(histogram, bytes, keys + 8 * at, 8, 1, least, limits.l1, limits.l2, found);
    return;
  }
  sortKeys(keys, count);
  const most = min(MAX_CATEGORIES_LEFT, (count + 1) / 2);
  scanSets(histogram, bytes, keys, 8, most, least, limits.l1, limits.l2 + prior, found);
  scanSets(histogram, bytes, keys + 8 * (count - 1), -8, most, least, limits.l1, limits.l2 + prior, found);
}

/** Adds the node's score for each threshold to scores: f32[bins]. Missing values go left. `l2` must be above 0. */
export function addLevelScores(histogram: usize, bytes: usize, l2: f32, scores: usize): void {
  const gradients = v128.load32_splat(histogram + bytes - 20);
  const hessians = v128.load32_splat(histogram + bytes - 4);
  const prior = f32x4.splat(l2);
  for (let at = histogram, score = scores; at < histogram + bytes; at += 32, score += 16) {
    const gradient = v128.load(at);
    const hessian = v128.load(at, 16);
    const left = f32x4.convert_i32x4_s(gradient);
    const right = f32x4.convert_i32x4_s(i32x4.sub(gradients, gradient));
    const added = inline.always(
      splitScore(left, right, weigh(hessian, prior), weigh(i32x4.sub(hessians, hessian), prior)),
    );
    v128.store(score, f32x4.add(v128.load(score), added));
  }
}

/** Picks the threshold that gains most over the last, which splits nothing, and clears the scores. */
export function findLevelSplit(scores: usize, bytes: usize, found: Found): void {
  const unsplit = load<f32>(scores + bytes / 2 - 4);
  let best = unsplit;
  for (let bin: usize = 0; bin < bytes / 8; bin++) {
    const score = load<f32>(scores + 4 * bin);
    store<f32>(scores + 4 * bin, 0);
    if (score <= best) continue;
    best = score;
    found.lastLeftBin = <i32>bin;
  }
  found.score = best > unsplit ? best - unsplit : -1;
}
