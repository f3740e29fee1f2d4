// Label encodings: how far each token moves the label, shrunk towards zero where evidence is thin.

/** Each occurrence of a token in a row. A flat list keeps the loops over it free of branches. */
export interface Field {
  rows: Int32Array;
  ids: Int32Array;
  /** One over the root of the row's number of tokens, as independent effects add up. */
  shares: Float32Array;
  /** One more than the largest id. */
  size: number;
  /** The evidence at which a token keeps half of its apparent effect. */
  prior: number;
}

/** By row; both are 0 if it is not observed. The model is residual ≈ scale × effect, with a variance as the scale. */
export interface Observations {
  residuals: Float32Array;
  scales: Float32Array;
}

/** Row r of the field holds the tokens of row `order[r]`: `ids` from its offset up to the next. */
export function tokenField(tokens: { offsets: Int32Array; ids: Int32Array }, order: Int32Array, prior: number): Field {
  const { offsets } = tokens;
  const [rows, ids] = [new Int32Array(tokens.ids.length), new Int32Array(tokens.ids.length)];
  const shares = new Float32Array(ids.length);
  for (let row = 0, at = 0; row < order.length; row++) {
    const [first, end] = [offsets[order[row]], offsets[order[row] + 1]];
    for (let token = first; token < end; token++, at++) {
      rows[at] = row;
      ids[at] = tokens.ids[token];
      shares[at] = 1 / Math.sqrt(end - first);
    }
  }
  return { rows, ids, shares, size: sizeOf(ids), prior };
}

/** One token a row. */
export function categoryField(ids: Int32Array, prior: number): Field {
  const rows = new Int32Array(ids.length);
  for (let row = 0; row < rows.length; row++) rows[row] = row;
  return { rows, ids, shares: new Float32Array(ids.length).fill(1), size: sizeOf(ids), prior };
}

function sizeOf(ids: Int32Array): number {
  let size = 0;
  for (let at = 0; at < ids.length; at++) if (ids[at] >= size) size = ids[at] + 1;
  return size;
}

/** Per token: the sum of the scales of the observed rows that hold it. */
export function evidenceOf({ rows, ids, size }: Field, { scales }: Observations): Float32Array {
  const evidence = new Float32Array(size);
  for (let at = 0; at < ids.length; at++) evidence[ids[at]] += scales[rows[at]];
  return evidence;
}

/** Adds to each row's sum its share of its tokens' values. */
export function addToRows({ rows, ids, shares }: Field, values: Float32Array, sums: Float32Array): Float32Array {
  for (let at = 0; at < ids.length; at++) sums[rows[at]] += shares[at] * values[ids[at]];
  return sums;
}

/** The change to `effects` that lowers the ridge loss. It is damped, so tokens that occur together cannot overshoot. */
function ridgeStep(
  field: Field,
  evidence: Float32Array,
  residuals: Float32Array,
  effects: Float32Array,
  step: Float32Array,
) {
  const { rows, ids, shares, prior } = field;
  for (let at = 0; at < ids.length; at++) step[ids[at]] += shares[at] * residuals[rows[at]];
  for (let id = 0; id < field.size; id++) {
    step[id] = (step[id] - prior * effects[id]) / (evidence[id] + prior);
    effects[id] += step[id];
  }
}

/** Per token: its shrunk mean residual, ignoring every other token. */
export function separateEffects(field: Field, evidence: Float32Array, { residuals }: Observations): Float32Array {
  const effects = new Float32Array(field.size);
  ridgeStep(field, evidence, residuals, effects, new Float32Array(field.size));
  return effects;
}

function takeFromResiduals({ rows, ids, shares }: Field, step: Float32Array, { residuals, scales }: Observations) {
  for (let at = 0; at < ids.length; at++) residuals[rows[at]] -= scales[rows[at]] * shares[at] * step[ids[at]];
}

/** Ridge regression on all fields at once, so that a tag is not credited with what its authors explain. */
export function jointEffects(
  fields: Field[],
  evidence: Float32Array[],
  observed: Observations,
  sweeps: number,
): Float32Array[] {
  const left = { ...observed, residuals: observed.residuals.slice() };
  const effects = fields.map(({ size }) => new Float32Array(size));
  const step = new Float32Array(Math.max(...fields.map(({ size }) => size)));
  for (let sweep = 0; sweep < sweeps; sweep++) {
    for (const [index, field] of fields.entries()) {
      ridgeStep(field, evidence[index], left.residuals, effects[index], step.fill(0, 0, field.size));
      takeFromResiduals(field, step, left);
    }
  }
  return effects;
}
