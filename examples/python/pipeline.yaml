# Ordinary Python scripts, which know nothing of dag and need only the standard library.
default: evaluate

params:
  data: out/generated.csv # or your own: numeric columns, the last of which is predicted
  split: { test_share: 0.2, seed: 1 }
  train: { rate: 0.05, epochs: 30, l2: 0.001 }

rank: { by: test.rmse, goal: min }

tasks:
  generate:
    description: Generate a sample table
    outputs: out/generated.csv
    run: python3 src/generate.py ${{ outputs }}

  split:
    description: Split the rows into training and test sets
    inputs: ${{ params.data }}
    outputs: { train: out/train.csv, test: out/test.csv }
    run: >
      python3 src/split.py ${{ inputs }} ${{ outputs.train }} ${{ outputs.test }}
      --test-share ${{ params.split.test_share }} --seed ${{ params.split.seed }}

  train:
    description: Fit a ridge regression by gradient descent
    inputs: out/train.csv
    outputs: out/model.json
    run: >
      python3 src/train.py ${{ inputs }} ${{ outputs }}
      --rate ${{ params.train.rate }} --epochs ${{ params.train.epochs }} --l2 ${{ params.train.l2 }}

  evaluate:
    description: Score the model on the test set
    inputs: { model: out/model.json, test: out/test.csv }
    outputs: out/metrics.json
    metrics: out/metrics.json
    run: python3 src/evaluate.py ${{ inputs.model }} ${{ inputs.test }} ${{ outputs }}
