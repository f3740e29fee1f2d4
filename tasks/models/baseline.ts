// What favourites alone predict: a straight line on the log scale, corrected wherever there are rows to say so.

/** Steps per unit of ln(1 + favourites). Counts up to 7 each get a step of their own. */
const RESOLUTION = 6;
/** The number of rows at which a step gets half of its correction. */
const PRIOR_ROWS = 5;

export function favouriteSteps(favourites: Float32Array): Uint8Array {
  return new Uint8Array(favourites.length).map((_, row) => Math.round(RESOLUTION * Math.log1p(favourites[row])));
}

/** Returns the expected label at each step, learned from `rows`. */
export function fitBaseline(steps: Uint8Array, labels: Float32Array, rows: Int32Array): Float32Array {
  const counts = new Float64Array(256);
  const sums = new Float64Array(256);
  for (let at = 0; at < rows.length; at++) {
    counts[steps[rows[at]]]++;
    sums[steps[rows[at]]] += labels[rows[at]];
  }

  // The line serves the sparse high steps, so the crowded low ones must not outvote them.
  const votes = counts.map((count) => count / (count + PRIOR_ROWS));
  const means = sums.map((sum, step) => sum / Math.max(1, counts[step]));
  const total = (term: (step: number) => number) => votes.reduce((sum, vote, step) => sum + vote * term(step), 0);
  const meanStep = total((step) => step) / total(() => 1);
  const meanLabel = total((step) => means[step]) / total(() => 1);
  const slope = total((step) => (step - meanStep) * means[step]) / (total((step) => (step - meanStep) ** 2) + 1);

  return Float32Array.from(votes, (vote, step) =>
    Math.max(0, vote * means[step] + (1 - vote) * (meanLabel + slope * (step - meanStep))),
  );
}
