"""hetvec's HGT beside PyG's HGTConv, with the same weights and the same messages.

    python -m benchmarks.hgt                 one layer, forward and backward, on three public graphs
    python -m benchmarks.hgt --device cuda   training steps on 1M nodes and 10M edges

LayerNorm, dropout and time are off, since HGTConv has none. Both sides use the same precision and
get their index structures ready-made, except in the row that says otherwise.
Memory is the peak of torch's allocations during a step, beyond what was held before it.
"""

import argparse
from itertools import accumulate, cycle
from statistics import median

import hetvec.models  # noqa: F401  (sets OpenMP's wait policy, for both sides, before torch loads)

# isort: split
import numpy as np
import torch
from torch.nn import functional

from benchmarks.common import power_law_graph, print_row, public_graph, timed
from benchmarks.hgt_peer import edge_indices, hgt_conv_like
from hetvec.models.device import resolve_device
from hetvec.models.gnn.hgt import HGT
from hetvec.models.gnn.messages import MessageGraph
from hetvec.models.gnn.plan import plan_layers
from hetvec.models.gnn.sampling import HGSampler
from hetvec.models.parallel import in_parallel
from hetvec.models.threads import limit_threads


class Ours:
    def __init__(self, schema, dim, heads, layers, device):
        torch.manual_seed(0)
        plain = {"dropout": 0, "norm": False, "mixed_precision": False}
        self.model = HGT(schema, dim, heads, layers, **plain).to(device)
        self.device = device

    def prepare(self, graph):
        return plan_layers(graph, len(self.model.layers)).to(self.device)

    def __call__(self, x, plan):
        return self.model(x, plan)


class Peer:
    def __init__(self, *shape):
        ours = Ours(*shape)
        self.schema, self.device = ours.model.schema, ours.device
        self.model = torch.nn.ModuleList(hgt_conv_like(a, self.schema) for a in ours.model.layers)

    def prepare(self, graph):
        return np.bincount(graph.labels).tolist(), edge_indices(graph, self.device)

    def __call__(self, x, prepared):
        sizes, edges = prepared
        parts = dict(zip(self.schema.labels, x.split(sizes), strict=True))
        for conv in self.model:
            parts = conv(parts, edges)
        return torch.cat(list(parts.values()))


def cpu_peak(step):
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        step()
    events = [event for event in profile.kineto_results.events() if event.name() == "[memory]"]
    return max(accumulate(event.nbytes() for event in sorted(events, key=lambda e: e.start_ns())))


def gpu_peak(step):
    before = torch.cuda.memory_allocated()
    torch.cuda.reset_peak_memory_stats()
    step()
    return torch.cuda.max_memory_allocated() - before


def report(case, ours, peer):
    """Each side is (seconds, bytes, result)."""
    gap = float((ours[2] - peer[2]).norm() / peer[2].norm())
    times = 1000 * ours[0], 1000 * peer[0], f"{peer[0] / ours[0]:.1f}x"
    memory = round(ours[1] / 1e6), round(peer[1] / 1e6), f"{ours[1] / peer[1]:.2f}"
    print_row(case, *times, *memory, f"{gap:.0e}")


def one_layer(side, graph, dim, heads, seconds):
    """The result is the gradient of the inputs."""
    model = side(graph.schema, dim, heads, 1, "cpu")
    prepared = model.prepare(graph)
    x, direction = torch.randn(2, graph.num_nodes, dim, generator=torch.manual_seed(1))
    leaves = [x.requires_grad_(), *model.model.parameters()]

    def step():
        return torch.autograd.grad(model(x, prepared), leaves, direction, allow_unused=True)[0]

    result, times = step(), []
    while len(times) < 3 or sum(times) < seconds:
        times.append(timed(step)[1])
    return median(times), cpu_peak(step), result


def training(side, graphs, shape, precision, steps, prepared=None):
    """Classify every node with AdamW. The result is each step's loss."""
    model = side(graphs[0].schema, *shape, "cuda")
    optimizer = torch.optim.AdamW(model.model.parameters(), 1e-3, fused=True)
    size = max(graph.num_nodes for graph in graphs)
    x = torch.randn(size, shape[0], generator=torch.manual_seed(1)).cuda()
    classes = x.argmax(1).roll(1)
    batches = cycle([(graph.num_nodes, model.prepare(graph)) for graph in graphs])
    losses = []

    def step():
        count, batch = next(batches)
        with torch.autocast("cuda", precision, enabled=precision != torch.float32):
            loss = functional.cross_entropy(model(x[:count], batch), classes[:count])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())

    # HGTConv times its own kernels in its first call, and Triton compiles.
    for _ in range(max(2, len(graphs))):
        step()
    peak = gpu_peak(step)
    if prepared:
        batches = prepared(model)
    seconds = timed(lambda: [step() for _ in range(steps)])[1] / steps
    return seconds, peak, torch.tensor(losses)


def on_cpu(arguments):
    for name in arguments.graphs:
        graph = MessageGraph.from_graph(public_graph(name))
        for dim, heads in zip(arguments.dim, arguments.heads, strict=True):
            sides = (one_layer(side, graph, dim, heads, 1.5) for side in (Ours, Peer))
            report(f"{name}, {dim} wide, {heads} heads", *sides)


def on_gpu():
    graph = MessageGraph.from_graph(power_law_graph(1_000_000, 10_000_000))
    for precision in (torch.float32, torch.bfloat16):
        sides = (training(side, [graph], (64, 4, 2), precision, 5) for side in (Ours, Peer))
        report(f"whole graph, 64 wide, 2 layers, {str(precision)[6:]}", *sides)

    # At the paper's size HGTConv cannot hold the whole graph.
    sampler, paper, steps = HGSampler(graph, width=2048, depth=6), (256, 8, 3), 100

    def draw(seed):
        rng = np.random.default_rng(seed)
        return sampler.sample(rng.integers(graph.num_nodes, size=2048), rng).messages

    def live(model):
        return in_parallel(lambda seed: plan(model, draw(seed % len(samples))), range(1, steps + 1))

    def plan(model, sample):
        return sample.num_nodes, model.prepare(sample)

    samples = list(in_parallel(draw, range(4)))
    case = f"samples of {samples[0].num_messages:,} messages, 256 wide, 3 layers"
    for precision in (torch.float32, torch.bfloat16):
        ours, peer = (training(side, samples, paper, precision, steps) for side in (Ours, Peer))
        report(f"{case}, {str(precision)[6:]}", ours, peer)
    ours = training(Ours, samples, paper, precision, steps, live)
    report("the same, with hetvec sampling as it trains", ours, peer)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--graphs", nargs="+", default=["hetionet_core", "disease_kg", "imdb"])
    parser.add_argument("--dim", nargs="+", type=int, default=[64, 128])
    parser.add_argument("--heads", nargs="+", type=int, default=[4, 8], help="one for each --dim")
    arguments = parser.parse_args()
    limit_threads()
    print(f"{resolve_device(arguments.device).description}, {torch.get_num_threads()} threads")
    columns = ["ms", "HGTConv ms", "speed", "MB", "HGTConv MB", "memory", "relative difference"]
    print_row("case", *columns)
    print_row(*["---"] * (1 + len(columns)))
    if arguments.device == "cuda":
        on_gpu()
    else:
        on_cpu(arguments)


if __name__ == "__main__":
    main()
