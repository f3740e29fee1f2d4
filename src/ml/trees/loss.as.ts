// The losses and their derivatives.
import { firstRowOf, SPAN } from "./work.lib.as";

/**
 * scores: f64[rows]; labels, weights: f32[rows]. Writes losses: f64[spans], and gradients, hessians: f32[rows]
 * unless their address is 0.
 */
export function evaluate(
  thread: usize,
  threads: usize,
  rows: usize,
  logistic: bool,
  scores: usize,
  labels: usize,
  weights: usize,
  losses: usize,
  gradients: usize,
  hessians: usize,
): void {
  const last = firstRowOf(thread + 1, threads, rows);
  for (let begin = firstRowOf(thread, threads, rows); begin < last; begin += SPAN) {
    let total: f64 = 0;
    for (let row = begin, end = min(begin + SPAN, last); row < end; row++) {
      const score = load<f64>(scores + 8 * row);
      const label = <f64>load<f32>(labels + 4 * row);
      const weight = <f64>load<f32>(weights + 4 * row);
      let gradient = score - label;
      let hessian: f64 = 1;
      let loss = gradient * gradient;
      if (logistic) {
        const odds = Math.exp(score > 0 ? -score : score);
        const likelier = 1 / (1 + odds);
        gradient = (score > 0 ? likelier : odds * likelier) - label;
        hessian = odds * likelier * likelier;
        loss = max(score, 0) - score * label - Math.log(likelier);
      }
      total += weight * loss;
      if (!gradients) continue;
      store<f32>(gradients + 4 * row, <f32>(weight * gradient));
      store<f32>(hessians + 4 * row, <f32>(weight * hessian));
    }
    store<f64>(losses + 8 * (begin / SPAN), total);
  }
}
