"""Scores a model on a table."""

import json
import sys
from statistics import fmean

from model import predict
from table import GENERATED_TARGET, read_table

model_path, table_path, metrics_path = sys.argv[1:]
with open(model_path) as file:
    model = json.load(file)
header, rows = read_table(table_path)

errors = [predict(model, row[:-1]) - row[-1] for row in rows]
metrics = {"test": {"rmse": fmean(error**2 for error in errors) ** 0.5, "mae": fmean(map(abs, errors))}}
if header[-1] == GENERATED_TARGET:
    metrics["note"] = "generated sample"
with open(metrics_path, "w") as file:
    json.dump(metrics, file, indent=2)
