"""Writes a made-up table of flats and their prices."""

import random
import sys

from table import GENERATED_TARGET, write_table

random.seed(0)
rows = []
for _ in range(1000):
    area, age, distance = random.uniform(25, 150), random.uniform(0, 80), random.expovariate(1 / 6)
    price = 90 + 3 * area - 0.8 * age - 7 * distance + random.gauss(0, 20)
    rows.append([round(value, 2) for value in (area, age, distance, price)])
write_table(sys.argv[1], ["area", "age", "distance", GENERATED_TARGET], rows)
