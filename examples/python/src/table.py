"""Reads and writes tables of numbers with a header row."""

import csv
import sys

GENERATED_TARGET = "generated_price"


def read_table(path):
    with open(path, newline="", encoding="utf-8-sig") as file:
        reader = csv.reader(file)
        header = next(reader, [])
        rows = []
        for row in filter(None, reader):
            try:
                if len(row) != len(header):
                    raise ValueError(f"{len(row)} cells, where the header has {len(header)}")
                rows.append([float(cell) for cell in row])
            except ValueError as error:
                sys.exit(f"{path}:{reader.line_num}: {error}")
    if not rows:
        sys.exit(f"{path}: there are no rows")
    return header, rows


def write_table(path, header, rows):
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
