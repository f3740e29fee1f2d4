"""Times the yardstick's first two stages, reading and hand-made features, without Python's start or imports."""
import json
import runpy
import sys
import time
from pathlib import Path

request = json.loads(sys.argv[1])
yardstick = runpy.run_path(request["yardstick"])

start = time.perf_counter()
tweets = yardstick["load"](Path(request["data"]))
yardstick["hand_made"](tweets)
for kind in ["hashtags", "mentions", "entities"]:
    if tweets[kind].map(len).any():
        yardstick["trends"](tweets, kind)
print(json.dumps({"seconds": time.perf_counter() - start}))
