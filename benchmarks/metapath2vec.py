"""metapath2vec beside gensim and PyG, and what its vectors are good for.

python -m benchmarks.metapath2vec [gensim] [pyg] [quality] [treats] [stability] [scale]
"""

import argparse
import tempfile
from itertools import pairwise

import numpy as np
from sklearn.linear_model import LogisticRegression

from benchmarks.common import power_law_graph, print_row, public_graph, timed
from benchmarks.embedders import embedder
from benchmarks.node_labels import micro_f1
from hetvec.graph.embedding import most_similar, unit_rows
from hetvec.graph.graph import Edges
from hetvec.models.ranking import filtered_ranks
from hetvec.models.threads import thread_count

# The share of nodes whose labels train the classifier, as in the ProNE paper's tables.
TRAIN_SHARES = {"ppi": 0.5, "blogcatalog": 0.5, "dblp_prone": 0.05}


def method(device, seed=0, **settings):
    return embedder("metapath2vec", seed, device, **settings)


def node_labels(graph):
    return next(iter(graph.nodes.values())).properties["labels"]


def gensim_vectors(corpus, graph, **objective):
    """Gensim's skip-gram on some walks, in its fastest mode, and the seconds of training alone."""
    from gensim.models import Word2Vec

    settings = {"vector_size": 128, "window": 10, "sample": 0, "min_count": 0, "sg": 1}
    peer = Word2Vec(**settings, **objective, workers=thread_count())
    with tempfile.NamedTemporaryFile() as file:
        np.savetxt(file.name, corpus, fmt="%d")
        peer.build_vocab(corpus_file=file.name)
        options = {"corpus_file": file.name, "total_words": corpus.size, "epochs": 1}
        _, seconds = timed(lambda: peer.train(**options))
    vectors = np.zeros((graph.num_nodes, 128), np.float32)
    vectors[list(map(int, peer.wv.index_to_key))] = peer.wv.vectors
    return vectors, seconds


def beside_gensim(device):
    """Our time covers everything from the graph on. Gensim's covers its training alone."""
    print_row("graph", "gensim s", "hetvec s", "ratio", "gensim F1", "hetvec F1")
    for name, share in TRAIN_SHARES.items():
        graph = public_graph(name)
        ours = method(device, dim=128, walks_per_node=10, walk_length=40, window=10, negatives=5)
        embedding, our_time = timed(lambda ours=ours, graph=graph: ours.embed(graph))
        corpus = ours.walks(graph).make(0, embedding.report["walks"])
        theirs, peer_time = gensim_vectors(corpus, graph, negative=5)
        scores = [micro_f1(v, node_labels(graph), share) for v in (theirs, embedding.on(graph)[0])]
        print_row(name, peer_time, our_time, peer_time / our_time, *scores)


def paper_accuracy(graph, vectors):
    """Logistic regression on unit vectors: five splits with a fifth of the papers' labels."""
    classes = np.array(graph.nodes["Paper"].properties["label"].to_pylist())
    vectors, scores = unit_rows(vectors), []
    for seed in range(5):
        train, test = np.split(
            np.random.default_rng(seed).permutation(len(classes)), [len(classes) // 5]
        )
        model = LogisticRegression(C=10, max_iter=500).fit(vectors[train], classes[train])
        scores.append(model.score(vectors[test], classes[test]))
    return float(np.mean(scores))


def pyg_epochs(graph, device, batch_size, rate):
    """PyG's MetaPath2Vec with its example's settings: seconds so far, and vectors, by epoch."""
    import torch
    from torch_geometric.nn import MetaPath2Vec

    torch.manual_seed(0)
    edges = {}
    for relation, own in graph.edges.items():
        index = torch.from_numpy(np.stack([own.source, own.target])).long()
        edges[relation.source, "to", relation.target] = index
        edges[relation.target, "to", relation.source] = index.flip(0)
    route = ["Paper", "Author", "Paper", "Subject", "Paper"]
    model = MetaPath2Vec(
        edges,
        embedding_dim=128,
        metapath=[(a, "to", b) for a, b in pairwise(route)],
        walk_length=50,
        context_size=7,
        walks_per_node=5,
        num_negative_samples=5,
        sparse=True,
    ).to(device)
    optimizer = torch.optim.SparseAdam(list(model.parameters()), lr=rate)
    workers = 0 if device == "cpu" else 6
    loader = model.loader(
        batch_size=batch_size, shuffle=True, num_workers=workers, persistent_workers=workers > 0
    )

    def epoch():
        for true, false in loader:
            optimizer.zero_grad()
            model.loss(true.to(device), false.to(device)).backward()
            optimizer.step()
        return model("Paper").detach().cpu().numpy()

    if device != "cpu":
        # Start the loader's workers and load CUDA's kernels off the clock, as ours are.
        epoch()
        model.reset_parameters()
        optimizer.state.clear()
    seconds = 0
    while True:
        vectors, spent = timed(epoch)
        seconds += spent
        yield seconds, vectors


def beside_pyg(device):
    """Both walk Paper-Author-Paper-Subject-Paper. PyG trains until it matches us, or time is up."""
    graph = public_graph("acm_heco")
    ours = method(
        device,
        metapaths="Paper-Author-Paper-Subject-Paper",
        walks_per_node=10,
        walk_length=50,
        window=6,
    )
    embedding, our_time = timed(lambda: ours.embed(graph))
    goal = paper_accuracy(graph, embedding.labels["Paper"].vectors)
    print_row("acm_heco", "epochs", "seconds", "accuracy", "ratio")
    print_row("hetvec", 1, our_time, goal, 1.0)
    for rate in (0.01, 0.1):
        curve = []
        for seconds, vectors in pyg_epochs(graph, device, 128, rate):
            curve.append((len(curve) + 1, seconds, paper_accuracy(graph, vectors)))
            if curve[-1][2] >= goal - 0.005 or seconds > max(80 * our_time, 8):
                break
        # If it never matches us, its clock stops where it first comes that close to its own best.
        enough = min(goal, max(accuracy for *_, accuracy in curve)) - 0.005
        epochs, seconds, accuracy = next(point for point in curve if point[2] >= enough)
        print_row(f"PyG, rate {rate}", epochs, seconds, accuracy, seconds / our_time)


def quality(device):
    """Default settings, to compare one device's vectors and time with another's."""
    print_row("graph", "seconds", "score")
    for name in ("acm_heco", "ppi"):
        graph = public_graph(name)
        embedding, seconds = timed(lambda graph=graph: method(device).embed(graph))
        if name == "ppi":
            score = micro_f1(embedding.on(graph)[0], node_labels(graph))
        else:
            score = paper_accuracy(graph, embedding.labels["Paper"].vectors)
        print_row(name, seconds, score)


def treats_mrr(whole, fit, seed):
    """Hide a fifth of TREATS, and rank all drugs for each hidden edge's disease.

    The result is the MRR by cosine with the drugs' contexts, with their vectors, and by degree.
    """
    relation = next(relation for relation in whole.edges if relation.type == "TREATS")
    edges, known = whole.edges[relation], whole.matrix(relation).T.tocsr()
    hidden = np.random.default_rng(seed).random(len(edges)) < 0.2
    graph = whole.with_edges(relation, edges.where(~hidden))
    embedding, drugs = fit.embed(graph), graph.span(relation.source)
    queries = embedding.on(graph)[0][graph.span(relation.target)]
    tables = [unit_rows(embedding.on(graph, context)[0][drugs]) for context in (True, False)]
    degrees = graph.matrix(relation).sum(axis=1)
    predictors = [lambda rows, table=table: queries[rows] @ table.T for table in tables]
    predictors.append(lambda rows: np.tile(degrees, (len(rows), 1)))
    pairs = np.column_stack([edges.target, edges.source])[hidden]
    return [float(np.mean(1 / filtered_ranks(each, pairs, known)[0])) for each in predictors]


def treats(device):
    graph = public_graph("disease_kg")
    print_row("seed", "MRR against context", "MRR against vectors", "MRR by degree")
    for seed in range(3):
        print_row(seed, *treats_mrr(graph, method(device, seed), seed))


def stability(device):
    """Retrain after rewiring some edges, and place 1% of new nodes without retraining."""
    graph, rng = public_graph("dblp_prone"), np.random.default_rng(0)
    ((relation, edges),), labels = graph.edges.items(), node_labels(graph)
    live, usual_time = timed(lambda: method(device).embed(graph))
    sample = rng.choice(graph.num_nodes, 1000, replace=False)

    def neighbours(embedding):
        vectors = embedding.on(graph)[0]
        return most_similar(vectors[sample], vectors, 11)[0][:, 1:]

    print_row("edges rewired", "start", "neighbours kept of 10", "micro-F1")
    for share in (0.01, 0.5):
        moved = rng.random(len(edges)) < share
        target = np.where(moved, rng.integers(graph.num_nodes, size=len(edges)), edges.target)
        later = graph.with_edges(relation, Edges(edges.source, target.astype(np.int32)))
        for name, start in (("live run", live), ("afresh", None)):
            after = method(device, seed=1).embed(later, start)
            kept = (neighbours(live)[:, :, None] == neighbours(after)[:, None, :]).sum() / 1000
            print_row(share, name, kept, micro_f1(after.on(graph)[0], labels, 0.05, splits=1))

    new = rng.random(graph.num_nodes) < 0.01
    before = method(device).embed(graph.subgraph({relation.source: ~new}))
    added = method(device).extend(graph, before, ~before.on(graph)[1])
    old = rng.choice(np.flatnonzero(~new), graph.num_nodes // 20, replace=False)
    split = [(old, np.flatnonzero(new))]
    print_row("new nodes", "micro-F1")
    print_row("refresh", micro_f1(before.on(graph)[0] + added.on(graph)[0], labels, splits=split))
    print_row("full retrain", micro_f1(live.on(graph)[0], labels, splits=split))
    _, one_thread = timed(lambda: method("cpu", deterministic=True).embed(graph))
    print_row("seconds, usual and deterministic", usual_time, one_thread)


def scale(device):
    print_row("nodes", "edges", "seconds", "ns a position")
    for nodes in (100_000, 1_000_000):
        graph = power_law_graph(nodes, 10 * nodes)
        embedding, seconds = timed(lambda graph=graph: method(device).embed(graph))
        print_row(nodes, 10 * nodes, seconds, 1e9 * seconds / (40 * embedding.report["walks"]))


PARTS = {
    "gensim": beside_gensim,
    "pyg": beside_pyg,
    "quality": quality,
    "treats": treats,
    "stability": stability,
    "scale": scale,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; all by default")
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    # Load or compile the kernels off the clock.
    method(arguments.device, walks_per_node=1).embed(power_law_graph(1000, 5000))
    for part in arguments.parts or PARTS:
        PARTS[part](arguments.device)
