"""Encodes a JSON list of documents with sentence-transformers, into a file of raw floats."""
import json
import sys
import time

import torch
from sentence_transformers import SentenceTransformer
from transformers.utils.logging import disable_progress_bar

request = json.loads(sys.argv[1])
torch.set_num_threads(request["threads"])
with open(request["documents"], encoding="utf-8") as file:
    documents = json.load(file)

NAME = "sentence-transformers/all-MiniLM-L6-v2"
disable_progress_bar()
# The first load downloads the model and finishes the imports, neither of which is timed.
SentenceTransformer(NAME, device="cpu")
start = time.perf_counter()
model = SentenceTransformer(NAME, device="cpu", local_files_only=True)
model.max_seq_length = request["maxTokens"]
vectors = model.encode(documents)
seconds = time.perf_counter() - start
vectors.tofile(request["vectors"])
print(json.dumps({"seconds": seconds}))
