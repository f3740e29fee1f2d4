"""Runs the yardstick's first two stages, reading and hand-made features, timed without Python's start or imports."""
import json
import runpy
import sys
import time
from pathlib import Path

import pandas as pd

request = json.loads(sys.argv[1])
yardstick = runpy.run_path(request["yardstick"])

start = time.perf_counter()
tweets = yardstick["load"](Path(request["data"]))
kinds = [kind for kind in ["hashtags", "mentions", "entities"] if tweets[kind].map(len).any()]
parts = [yardstick["hand_made"](tweets)] + [yardstick["trends"](tweets, kind) for kind in kinds]
seconds = time.perf_counter() - start

if "save" in request:
    pd.concat(parts, axis=1).astype("float64").reset_index(names="row").to_parquet(request["save"])
print(json.dumps({"seconds": seconds}))
