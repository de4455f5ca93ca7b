"""The refinements and the methods for special graphs, each beside DeepWalk, and `cluster`.

python -m benchmarks.refinements [harp|links|monet|hne|bine|multiplex|cluster|scale ...]
"""

import os
import sys
from dataclasses import replace
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier

import hetvec
from benchmarks.common import print_row, public_graph, timed
from benchmarks.embedders import embedder
from benchmarks.held_links import auc_and_mrr, by_degree, hide, products
from benchmarks.node_labels import micro_f1
from hetvec.graph.embedding import unit_rows
from hetvec.graph.facets import Facets
from hetvec.graph.graph import Edges, Graph, Nodes, Relation


def tables(embedding, graph):
    return embedding.on(graph)[0], embedding.on(graph, context=True)[0]


def relations_of(graph, *types):
    edges = {relation: own for relation, own in graph.edges.items() if relation.type in types}
    labels = {label for relation in edges for label in (relation.source, relation.target)}
    return Graph({label: own for label, own in graph.nodes.items() if label in labels}, edges)


def harp():
    """DeepWalk gets at least as many walks as HARP has on all its levels."""
    print_row("graph", "walks a node", "head start", "deepwalk", "harp")
    for name, walks, share in [("ppi", 10, 0.5), ("blogcatalog", 5, 0.5), ("dblp_prone", 2, 0.05)]:
        graph = public_graph(name)
        (nodes,) = graph.nodes.values()
        for start in (False, True) if graph.num_edges > 3 * graph.num_nodes else (False,):
            ours = embedder("harp", walks_per_node=walks, head_start=start).embed(graph)
            each = -(-(ours.report["walks"] + ours.report["coarse_walks"]) // len(ours))
            rival = embedder("deepwalk", walks_per_node=each, head_start=start).embed(graph)
            labels = nodes.properties["labels"]
            scores = (micro_f1(x.on(graph)[0], labels, share) for x in (rival, ours))
            print_row(name, f"{each} against {walks}", start, *scores)


def best_personas(facets, size):
    """A pair scores the highest product of one end's persona with the other's."""
    nodes, firsts = np.unique(facets.owners, return_index=True)

    def predict(rows):
        scores = np.zeros((len(rows), size), np.float32)
        own = np.isin(facets.owners, rows)
        starts = np.unique(facets.owners[own], return_index=True)[1]
        by_row = np.maximum.reduceat(facets.vectors[own] @ facets.context.T, starts)
        scores[:, nodes] = np.maximum.reduceat(by_row, firsts, axis=1)
        return scores

    return predict


def layer_tables(embedding, graph, relation):
    """Each node's vector and context in the relation's layer, or else its shared ones."""
    (vectors, context), facets = tables(embedding, graph), Facets.of(embedding, graph)
    own = facets.codes == facets.names.index(relation.type)
    vectors[facets.owners[own]] = facets.vectors[own]
    context[facets.owners[own]] = facets.context[own]
    return vectors, context


def compare_links(name, whole, share, methods):
    """Hide links once, and score each method by the product of a vector with a context."""
    graph, hidden = hide(whole, share)
    fits = {title: method.embed(graph) for title, method in methods.items()}
    for relation, pairs in hidden.items():
        predictors = {"degree": by_degree(graph, relation)}
        for title, embedding in fits.items():
            predictors[title] = products(graph, relation, *tables(embedding, graph))
            facets = Facets.of(embedding, graph)
            if facets and facets.kind == "persona":
                predictors["its personas"] = best_personas(facets, graph.num_nodes)
            elif facets:
                layer = layer_tables(embedding, graph, relation)
                predictors["its layer"] = products(graph, relation, *layer)
        for title, predict in predictors.items():
            print_row(name, relation.type, title, *auc_and_mrr(whole, relation, pairs, predict))
    return graph, hidden, fits


def links():
    for name in ("ppi", "blogcatalog"):
        names = "deepwalk", "watch-your-step", "splitter"
        methods = {each: embedder(each, walks_per_node=10) for each in names}
        compare_links(name, public_graph(name), 0.3, methods)


def bine():
    hetionet = public_graph("hetionet_core")
    for type_ in ("BINDS", "PARTICIPATES"):
        methods = {"deepwalk": embedder("deepwalk"), "bine": embedder("bine")}
        compare_links("hetionet_core", relations_of(hetionet, type_), 0.2, methods)


def multiplex():
    """Find hidden links in two layers, and tell which layer each is in."""
    whole = relations_of(public_graph("hetionet_core"), "UPREGULATES", "DOWNREGULATES")
    methods = {name: embedder(name, walks_per_node=5) for name in ("deepwalk", "multiplex")}
    graph, hidden, fits = compare_links("hetionet_core", whole, 0.2, methods)
    shift = [graph.offsets["Anatomy"], graph.offsets["Gene"]]
    known = [np.column_stack([x.source, x.target])[::5] + shift for x in graph.edges.values()]
    tested = [pairs + shift for pairs in hidden.values()]

    def sides(parts):
        return np.repeat([0, 1], list(map(len, parts)))

    def terms(tables, parts):
        source, target = np.vstack(parts).T
        return tables[0][source] * tables[1][target]

    blind = tables(fits["deepwalk"], graph)
    head = LogisticRegression(max_iter=300).fit(terms(blind, known), sides(known))
    guesses = head.decision_function(terms(blind, tested))
    print_row("which layer", "deepwalk and a classifier", roc_auc_score(sides(tested), guesses))
    layers = (layer_tables(fits["multiplex"], graph, relation) for relation in hidden)
    first, second = (terms(layer, tested).sum(axis=1) for layer in layers)
    print_row("which layer", "multiplex", roc_auc_score(sides(tested), second - first))


def monet():
    """Remove the class of papers, then try to read it back, and to find hidden citations."""
    print_row("graph", "method", "majority", "linear probe", "10 nearest", "AUC", "MRR")
    for name in ("cora", "citeseer"):
        whole = public_graph(name)
        graph, hidden = hide(whole, 0.15)
        ((relation, pairs),) = hidden.items()
        for method in (embedder("deepwalk"), embedder("monet", remove="label")):
            embedding = method.embed(graph)
            vectors, placed = embedding.on(graph)
            known = graph.nodes["Paper"].properties["label"].filter(placed)
            classes = known.fill_null("").to_numpy(zero_copy_only=False)
            units = unit_rows(vectors[placed])
            nearest = KNeighborsClassifier(10).fit(units[::2], classes[::2])
            predict = products(graph, relation, *tables(embedding, graph))
            print_row(
                name,
                method.name,
                np.unique(classes, return_counts=True)[1].max() / len(classes),
                micro_f1(vectors[placed], known),
                nearest.score(units[1::2], classes[1::2]),
                *auc_and_mrr(whole, relation, pairs, predict),
            )


def hne():
    """Classify papers from 20 of each class: the test papers linked, and then without edges."""
    whole = public_graph("acm_heco")
    papers, span = whole.nodes["Paper"].properties, whole.span("Paper")
    parts = papers["split"].to_numpy(zero_copy_only=False)
    splits = [(np.flatnonzero(parts == "train"), np.flatnonzero(parts == "test"))]

    def accuracy(vectors):
        return micro_f1(unit_rows(vectors), papers["label"], splits=splits)

    words = np.stack(papers["features"].to_numpy(zero_copy_only=False))
    print_row("the words alone", accuracy(words))
    for name in ("deepwalk", "metapath2vec", "hne"):
        print_row(name, accuracy(embedder(name).embed(whole).on(whole)[0][span]))
    live = embedder("hne").embed(whole.subgraph({"Paper": parts != "test"}))
    new = np.zeros(whole.num_nodes, bool)
    new[span] = parts == "test"
    added = embedder("hne").extend(replace(whole, edges={}), live, new)
    print_row("hne, unseen and unlinked", accuracy((live.on(whole)[0] + added.on(whole)[0])[span]))


def print_clustering(title, result):
    scores = [f"{x.metric} {x.value:.3f} ({x.baseline:.3f})" for x in result.record.scores]
    print_row(title, *(result.record.counts[x] for x in ("communities", "in_several")), *scores)


def cluster():
    for name, method, label, classes in [
        ("cora", "deepwalk", None, 7),
        ("cora", "splitter", None, 7),
        ("acm_heco", "metapath2vec", "Paper", 3),
    ]:
        hetvec.embed(method, public_graph(name), device="cpu")
        for count in (None, classes):
            print_clustering(f"{name}, {method}", hetvec.cluster(communities=count, label=label))


def scale(size=1_000_000, groups=50):
    """Five edges a node, nine in ten of them within one of the planted groups."""
    rng = np.random.default_rng(0)
    source, target = np.arange(5 * size) % size, rng.integers(size, size=5 * size)
    target = np.where(
        rng.random(5 * size) < 0.9, target - target % groups + source % groups, target
    )
    nodes = Nodes(pa.array(range(size)).cast("string"), {"label": pa.array(source[:size] % groups)})
    edges = Edges(source.astype(np.int32), target.astype(np.int32))
    graph = Graph({"N": nodes}, {Relation("N", "R", "N"): edges})
    hetvec.embed("prone", graph, device="cpu")
    result, seconds = timed(hetvec.cluster)
    print_clustering(f"{size:,} nodes, {seconds:.0f} s", result)


if __name__ == "__main__":
    parts = [harp, links, monet, hne, bine, multiplex, cluster, scale]
    with TemporaryDirectory() as home:
        os.environ["HETVEC_HOME"] = home
        for part in parts:
            if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
                print(f"\n{part.__name__}")
                part()
