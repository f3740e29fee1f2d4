"""Encodes a JSON list of documents with sentence-transformers, into a file of raw floats."""
import json
import sys
import time

import torch
from sentence_transformers import SentenceTransformer

request = json.loads(sys.argv[1])
torch.set_num_threads(request["threads"])
with open(request["documents"], encoding="utf-8") as file:
    documents = json.load(file)

model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu")
model.max_seq_length = request["maxTokens"]
model.encode(documents[:1])
start = time.perf_counter()
vectors = model.encode(documents)
seconds = time.perf_counter() - start
vectors.tofile(request["vectors"])
print(json.dumps({"seconds": seconds}))
