"""The peers of bench/embeddings/contenders.ts. Each returns its seconds, its ids and a row of values for each id."""
import json
import os
import sys
import time
import warnings
from pathlib import Path
from types import SimpleNamespace

request = SimpleNamespace(**json.loads(sys.argv[1]))
folder = Path(request.folder)
os.environ["PYTHONWARNINGS"] = "ignore"
warnings.simplefilter("ignore")
os.environ["NUMBA_NUM_THREADS"] = str(request.threads)
# The other peers have workers of their own.
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = str(request.threads if "svd" in request.peer else 1)

import numpy as np


def read(name, dtype=np.int32):
    return np.fromfile(folder / name, dtype)


def timed(work):
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def gensim():
    from gensim.models import Doc2Vec, Word2Vec
    from gensim.models.doc2vec import TaggedDocument

    offsets, words = read("offsets").tolist(), [f"w{token}" for token in read("tokens").tolist()]
    sentences = [words[start:end] for start, end in zip(offsets, offsets[1:])]
    of_words = request.architecture in ("skip-gram", "cbow")
    settings = dict(vector_size=request.size, window=request.window, negative=request.negatives,
                    epochs=request.epochs, alpha=request.learningRate, min_count=request.minCount, workers=request.threads)
    if request.input == "file":
        (folder / "corpus").write_text("".join(" ".join(sentence) + "\n" for sentence in sentences))
        settings["corpus_file"] = str(folder / "corpus")
    elif of_words:
        settings["sentences"] = sentences
    else:
        settings["documents"] = [TaggedDocument(sentence, [index]) for index, sentence in enumerate(sentences)]

    if of_words:
        seconds, model = timed(lambda: Word2Vec(sg=request.architecture == "skip-gram", **settings))
        return seconds, [int(word[1:]) for word in model.wv.index_to_key], model.wv.vectors
    seconds, model = timed(lambda: Doc2Vec(dm=request.architecture == "dm", **settings))
    known = model.wv.key_to_index
    ids = [index for index, sentence in enumerate(sentences) if any(word in known for word in sentence)]
    return seconds, ids, model.dv.vectors[ids]


def load_word2vec():
    from gensim.models import KeyedVectors

    vectors = KeyedVectors.load_word2vec_format(request.path, binary=request.binary)
    return 0, [request.words.index(word) for word in vectors.index_to_key], vectors.vectors


def pecanpy():
    from pecanpy.pecanpy import FirstOrderUnweighted, SparseOTF
    from scipy.sparse import csr_matrix

    sources, targets = read("sources"), read("targets")
    ids, ends = np.unique(np.concatenate([sources, targets]), return_inverse=True)
    matrix = csr_matrix((np.ones(len(ends), np.float32), (ends, np.roll(ends, len(sources)))))
    matrix.sort_indices()
    # Its third mode, PreComp, needs memory quadratic in the degree of a hub.
    mode = FirstOrderUnweighted if request.p == request.q == 1 else SparseOTF
    graph = mode(p=request.p, q=request.q, workers=request.threads, random_state=1)
    graph.indptr, graph.indices = matrix.indptr.astype(np.uint32), matrix.indices.astype(np.uint32)
    graph.data = matrix.data
    graph.set_node_ids([str(node) for node in ids])
    move_forward, has_neighbours = graph.get_move_forward(), graph.get_has_nbrs()
    graph.get_move_forward, graph.get_has_nbrs = lambda: move_forward, lambda: has_neighbours
    graph.simulate_walks(1, 1)
    seconds, vectors = timed(lambda: graph.embed(request.size, request.walks, request.length - 1, request.window))
    return seconds, ids, vectors


def biggraph():
    import h5py
    from torchbiggraph.config import parse_config
    from torchbiggraph.train import train

    sides = {name: np.unique(read(name), return_inverse=True) for name in ("sources", "targets")}
    for name, (ids, _) in sides.items():
        (folder / f"entity_count_{name}_0.txt").write_text(str(len(ids)))
    with h5py.File(folder / "edges_0_0.h5", "w") as edges:
        edges.attrs["format_version"] = 1
        edges["lhs"], edges["rhs"] = sides["sources"][1], sides["targets"][1]
        edges["rel"] = np.zeros_like(sides["sources"][1])
    config = parse_config(dict(
        entities={name: dict(num_partitions=1) for name in sides},
        relations=[dict(name="uses", lhs="sources", rhs="targets")],
        entity_path=str(folder), edge_paths=[str(folder)], checkpoint_path=str(folder / "model"),
        dimension=request.size, comparator="dot", global_emb=False, loss_fn="ranking", margin=request.margin,
        lr=request.learningRate, num_epochs=request.epochs, batch_size=20 * request.batch,
        num_batch_negs=request.batch, num_uniform_negs=0, eval_fraction=0, hogwild_delay=0, workers=request.threads))
    seconds, _ = timed(lambda: train(config))
    vectors = [h5py.File(folder / "model" / f"embeddings_{name}_0.v{request.epochs}.h5")["embeddings"] for name in sides]
    return seconds, np.concatenate([ids for ids, _ in sides.values()]), np.concatenate(vectors)


def read_matrix():
    from scipy.sparse import csr_matrix

    values = read("values", np.float32)
    if not (folder / "offsets").exists():
        return values.reshape(-1, request.width)
    offsets = read("offsets")
    return csr_matrix((values, read("columns"), offsets), (len(offsets) - 1, request.width))


def svd():
    from sklearn.decomposition import TruncatedSVD

    matrix, model = read_matrix(), TruncatedSVD(request.size, random_state=0)
    seconds, _ = timed(lambda: model.fit_transform(matrix))
    return seconds, [0], model.singular_values_[None]


def exact_svd():
    from scipy.sparse.linalg import svds

    matrix = read_matrix().astype(np.float64)
    if isinstance(matrix, np.ndarray):
        values = np.sqrt(np.linalg.eigvalsh(matrix.T @ matrix)[-request.size:])
    else:
        values = svds(matrix, request.size, return_singular_vectors=False)
    return 0, [0], np.sort(values)[None, ::-1]


if __name__ == "__main__":
    seconds, ids, values = globals()[request.peer]()
    np.asarray(ids, np.int32).tofile(folder / "result.ids")
    np.asarray(values, np.float32).tofile(folder / "result.values")
    print(json.dumps(dict(seconds=seconds, width=values.shape[1])))
