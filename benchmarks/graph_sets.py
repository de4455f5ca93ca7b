"""Graph classification: accuracy over ten folds, pre-training on molecules, and time beside PyG.

python -m benchmarks.graph_sets folds --seeds 1
python -m benchmarks.graph_sets molecules --small --seeds 8 --jobs 2
python -m benchmarks.graph_sets speed
"""

import sys
from dataclasses import replace
from functools import cache

import numpy as np

from benchmarks.common import print_row, public_graph, timed
from benchmarks.folds import fit, fold_trial, options, pretrain, processes, spread
from hetvec.graph.sets import find_set, with_graph_nodes
from hetvec.graph.union import side_by_side
from hetvec.models import registry
from hetvec.models.base import Fit
from hetvec.models.sets.groups import Groups
from hetvec.models.sets.unseen import HeldOut
from hetvec.tasks.prepare import prepare
from hetvec.tasks.task import Task

PUBLISHED = {"mutag": "89.4 ± 5.6", "imdb_binary": "75.1 ± 5.1"}
FOLD_METHODS = {"gin": {"layers": 4, "epochs": 60}, "propagation": {}}
OTHER = {"bbbp": "bace", "bace": "bbbp"}
FINE_TUNING = {"layers": 5, "epochs": 30, "batches": 16, "learning_rate": 0.003, "penalty": 0}
NODE_LEVEL = (None, "attribute-masking", "context-prediction")


@cache
def graphs(name):
    """Without its SMILES, which spell a molecule out and would be read as text."""
    graph = public_graph(name)
    kept = [column for column in graph.graphs.column_names if column != "smiles"]
    return with_graph_nodes(replace(graph, graphs=graph.graphs.select(kept)))


def one_fold(name, method, seed, fold, device):
    trial = fold_trial(graphs(name), "Graph", seed, fold)
    return fit(trial, method, FOLD_METHODS[method], seed, device)[1]["accuracy"]


def ten_folds(pool, chosen):
    print_row("graphs", "method", "accuracy ± over folds", "published GIN")
    jobs = {
        (name, method): [
            pool.submit(one_fold, name, method, seed, fold, chosen.device)
            for seed in range(chosen.seeds)
            for fold in range(10)
        ]
        for name in PUBLISHED
        for method in FOLD_METHODS
    }
    for (name, method), own in jobs.items():
        print_row(name, method, spread([job.result() for job in own]), PUBLISHED[name])


def scaffold_trial(name, seed):
    return prepare(graphs(name), Task(classify="Graph.label", split="scaffold"), seed)


def strategies(name, objective, seed, device, small):
    """ROC-AUC after the node-level objective alone, and with the other set's labels after it.

    Held-out molecules leave both sets first, so that fine-tuning need not repeat any stage.
    """
    trial, start, scores = scaffold_trial(name, seed), None, {}
    own, other = (without_held_out(graph, trial) for graph in (graphs(name), graphs(OTHER[name])))
    shape, length = ({"dim": 32, "layers": 3}, {"epochs": 15}) if small else ({}, {})
    if objective:
        both = side_by_side([own, other])
        start = pretrain(
            objective, both, f"{name} {objective} {seed}", shape | length, seed, device
        )
    settings = {"pretrained": start, "epochs": 8 if small else 15, **shape}
    then = pretrain(
        "graph-supervised", other, f"{name} {objective} {seed} on", settings, seed, device
    )
    for strategy, encoder in [((objective,), start), ((objective, "graph-supervised"), then)]:
        title = " + ".join(filter(None, strategy)) or "none"
        scores[title] = fit(trial, "gin", FINE_TUNING | shape | length, seed, device, encoder)[1][
            "auroc"
        ]
    if not objective:
        scores["propagation"] = fit(trial, "propagation", {}, seed, device)[1]["auroc"]
    print(name, seed, scores, file=sys.stderr, flush=True)
    return scores


def without_held_out(graph, trial):
    members, owners = trial.problem.graphs.members(trial.graph)
    held_out = HeldOut(members, Groups(owners, owners.max() + 1), trial.problem.held_out)
    members, owners = find_set(graph, "Graph").members(graph)
    gone = owners[~held_out.allowed_in(members)[0]]
    rows = np.arange(len(graph.nodes["Graph"]))
    return graph.subgraph({"Atom": ~np.isin(owners, gone), "Graph": ~np.isin(rows, gone)})


def molecules(pool, chosen):
    jobs = [
        (name, pool.submit(strategies, name, objective, seed, chosen.device, chosen.small))
        for seed in range(chosen.seeds)
        for name in OTHER
        for objective in NODE_LEVEL
    ]
    scores = {}
    for name, job in jobs:
        for title, score in job.result().items():
            scores.setdefault(title, {}).setdefault(name, []).append(score)
    print_row("pre-training", *(x for name in OTHER for x in (name, "gain ± its standard error")))
    for title, own in scores.items():
        cells = []
        for name in OTHER:
            gains = 100 * (np.array(own[name]) - scores["none"][name])
            error = gains.std(ddof=1) / len(gains) ** 0.5
            cells += [spread(own[name]), f"{gains.mean():+.1f} ± {error:.1f}"]
        print_row(title, *cells)


def pyg_accuracy(trial, steps, batch_size):
    """The GIN of PyG's example script, at the same size and for as many steps."""
    import torch
    from torch_geometric.data import Data
    from torch_geometric.loader import DataLoader
    from torch_geometric.nn import MLP, GINConv, global_add_pool

    members, owners = trial.problem.graphs.members(trial.graph)
    (edges,) = members.edges.values()
    ends = torch.tensor(np.array([edges.source, edges.target])).long()
    ends = torch.cat([ends, ends.flip(0)], dim=1)
    x = torch.nn.functional.one_hot(ends[0].bincount(minlength=len(owners))).float()
    whole, owners = Data(x, ends), torch.tensor(owners).long()
    train = [whole.subgraph(owners == row) for row in trial.problem.train]
    for graph, target in zip(train, trial.problem.train_targets, strict=True):
        graph.y = torch.tensor([target.argmax()])
    layers = [GINConv(MLP([width, 64, 64])) for width in (x.shape[1], 64, 64, 64)]
    model = torch.nn.ModuleList([*layers, MLP([64, 64, 2], norm=None, dropout=0.5)])

    def logits(x, ends, batch):
        for layer in layers:
            x = layer(x, ends).relu()
        return model[-1](global_add_pool(x, batch))

    optimiser = torch.optim.Adam(model.parameters(), lr=0.01)
    loader = DataLoader(train, batch_size, shuffle=True)
    for _ in range(round(steps / len(loader))):
        for batch in loader:
            optimiser.zero_grad()
            loss = torch.nn.functional.cross_entropy(
                logits(batch.x, batch.edge_index, batch.batch), batch.y
            )
            loss.backward()
            optimiser.step()
    model.eval()
    chances = logits(x, ends, owners).softmax(dim=1).detach().numpy()
    return trial.score(Fit(lambda rows: chances[rows])).scores["accuracy"]


def speed():
    """One fold of imdb_binary, after a short fit of each that pays for imports."""
    trial, settings = fold_trial(graphs("imdb_binary"), "Graph", 0, 0), FOLD_METHODS["gin"]
    report = fit(trial, "gin", settings | {"epochs": 1}, 0, "cpu")[0].report
    pyg_accuracy(trial, 0, 32)
    print_row("method", "seconds", "accuracy")
    for method, own in FOLD_METHODS.items():
        (_, scores), seconds = timed(lambda m=method, s=own: fit(trial, m, s, 0, "cpu"))
        print_row(method, seconds, scores["accuracy"])
    steps = settings["epochs"] * registry.lookup("gin").Config().batches
    accuracy, seconds = timed(lambda: pyg_accuracy(trial, steps, report["batch_size"]))
    print_row("PyG's GIN", seconds, accuracy)


if __name__ == "__main__":
    chosen = options(__doc__, ["folds", "molecules", "speed"], seeds=5)
    if "speed" in chosen.parts:
        speed()
    with processes(chosen.jobs) as pool:
        for part, run in {"folds": ten_folds, "molecules": molecules}.items():
            if part in chosen.parts:
                run(pool, chosen)
