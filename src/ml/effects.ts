// Label encodings: how far each token moves the label, shrunk towards zero where evidence is thin.

/** Row `r` holds the tokens `ids[offsets[r]]` up to `ids[offsets[r + 1]]`. A category is one token a row. */
export interface Field {
  offsets: Int32Array;
  ids: Int32Array;
  /** One more than the largest id. */
  size: number;
  /** The evidence at which a token keeps half of its apparent effect. */
  prior: number;
}

/** The model is residual ≈ scale × effect, with a variance proportional to the scale. */
export interface Observations {
  /** The only rows whose residuals are read. */
  rows: Int32Array;
  residuals: Float32Array;
  scales: Float32Array;
}

export function categoryField(codes: Int32Array, prior: number): Field {
  const offsets = new Int32Array(codes.length + 1).map((_, row) => row);
  return { offsets, ids: codes, size: codes.reduce((size, code) => Math.max(size, code + 1), 0), prior };
}

/** Per token: the sum of the scales of the observed rows that hold it. */
export function evidenceOf({ offsets, ids, size }: Field, { rows, scales }: Observations): Float32Array {
  const evidence = new Float32Array(size);
  for (let at = 0; at < rows.length; at++) {
    const row = rows[at];
    for (let token = offsets[row]; token < offsets[row + 1]; token++) evidence[ids[token]] += scales[row];
  }
  return evidence;
}

/** A row's tokens' values, summed and divided by the root of their number, as independent effects add up. */
export function rowEffect({ offsets, ids }: Field, values: Float32Array, row: number): number {
  const count = offsets[row + 1] - offsets[row];
  if (count === 0) return 0;
  let sum = 0;
  for (let token = offsets[row]; token < offsets[row + 1]; token++) sum += values[ids[token]];
  return sum / Math.sqrt(count);
}

/** The change to `effects` that lowers the ridge loss. It is damped, so tokens that occur together cannot overshoot. */
function ridgeStep(field: Field, evidence: Float32Array, { rows, residuals }: Observations, effects: Float32Array) {
  const { offsets, ids, prior } = field;
  const step = new Float32Array(field.size);
  for (let at = 0; at < rows.length; at++) {
    const row = rows[at];
    const share = residuals[row] / Math.sqrt(offsets[row + 1] - offsets[row]);
    for (let token = offsets[row]; token < offsets[row + 1]; token++) step[ids[token]] += share;
  }
  for (let id = 0; id < step.length; id++) step[id] = (step[id] - prior * effects[id]) / (evidence[id] + prior);
  return step;
}

/** Per token: its shrunk mean residual, ignoring every other token. */
export function separateEffects(field: Field, evidence: Float32Array, observed: Observations): Float32Array {
  return ridgeStep(field, evidence, observed, new Float32Array(field.size));
}

/** Ridge regression on all fields at once, so that a tag is not credited with what its authors explain. */
export function jointEffects(
  fields: Field[],
  evidence: Float32Array[],
  observed: Observations,
  sweeps: number,
): Float32Array[] {
  const { rows, scales } = observed;
  const residuals = observed.residuals.slice();
  const effects = fields.map(({ size }) => new Float32Array(size));
  for (let sweep = 0; sweep < sweeps; sweep++) {
    for (const [index, field] of fields.entries()) {
      const effect = effects[index];
      const step = ridgeStep(field, evidence[index], { rows, residuals, scales }, effect);
      for (let id = 0; id < step.length; id++) effect[id] += step[id];
      for (let at = 0; at < rows.length; at++)
        residuals[rows[at]] -= scales[rows[at]] * rowEffect(field, step, rows[at]);
    }
  }
  return effects;
}
