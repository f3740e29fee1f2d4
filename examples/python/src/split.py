"""Splits a table's rows at random."""

import argparse
import random

from table import read_table, write_table

parser = argparse.ArgumentParser(description=__doc__)
for name in ("table", "train", "test"):
    parser.add_argument(name)
parser.add_argument("--test-share", type=float, required=True)
parser.add_argument("--seed", type=int, required=True)
args = parser.parse_args()

header, rows = read_table(args.table)
random.Random(args.seed).shuffle(rows)
test_rows = round(len(rows) * args.test_share)
write_table(args.test, header, rows[:test_rows])
write_table(args.train, header, rows[test_rows:])
