// The study's grid, and the nine fits that it takes for each resampler.

export const GRID = {
  resamplers: ["passthrough", "SMOTE", "NearMiss"],
  trees: [90, 100, 110, 120],
  depths: [1, 2, 3],
  rates: [0.025, 0.05, 0.1],
};

export const FITS: { classifier: string; depth: number; rate?: number }[] = [
  ...GRID.depths.map((depth) => ({ classifier: "AdaBoostClassifier", depth })),
  ...["GradientBoostingClassifier", "XGBClassifier"].flatMap((classifier) =>
    GRID.rates.map((rate) => ({ classifier, depth: 3, rate })),
  ),
];
