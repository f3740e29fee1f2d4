"""Fits a ridge regression by gradient descent."""

import argparse
import json
from statistics import fmean, pstdev

from model import predict, standardise
from table import read_table

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("table")
parser.add_argument("model")
parser.add_argument("--rate", type=float, required=True)
parser.add_argument("--epochs", type=int, required=True)
parser.add_argument("--l2", type=float, required=True)
args = parser.parse_args()

_, rows = read_table(args.table)
*columns, targets = zip(*rows)
model = {
    "means": [fmean(column) for column in columns],
    "spreads": [pstdev(column) or 1 for column in columns],
    "weights": [0.0] * len(columns),
    "bias": fmean(targets),
}
standardised = list(zip(*(standardise(model, row[:-1]) for row in rows)))

for epoch in range(args.epochs):
    errors = [predict(model, row[:-1]) - row[-1] for row in rows]
    for index, column in enumerate(standardised):
        gradient = fmean(error * value for error, value in zip(errors, column)) + args.l2 * model["weights"][index]
        model["weights"][index] -= args.rate * gradient
    print(f"epoch {epoch + 1}: training RMSE {fmean(error**2 for error in errors) ** 0.5:.3f}")

with open(args.model, "w") as file:
    json.dump(model, file, indent=2)
