"""Commands that learn a task, compare methods on one, and explain a score."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from hetvec.cli.options import (
    DeviceOption,
    FitsAtOnceOption,
    GraphOption,
    JsonOption,
    OutOption,
    SeedOption,
    SetOption,
    WorkersOption,
    parse_settings,
)
from hetvec.cli.vectors import DryRunOption


def _text(flag: str, metavar: str, text: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=text)


ClassifyOption = Annotated[str | None, _text("--classify", "LABEL.PROPERTY", "Predict classes.")]
LinkOption = Annotated[str | None, _text("--link", "[SOURCE.]TYPE[.TARGET]", "Rank new links.")]
ForOption = Annotated[
    str | None, _text("--for", "LABEL", "The end that gets a ranking; by default the target.")
]
SplitOption = Annotated[
    str, _text("--split", "KIND", "random, time, cold, or a property of train, val and test.")
]
TimeOption = Annotated[
    str | None, _text("--time-property", "NAME", "Orders a time split; by default year or time.")
]
LabelShareOption = Annotated[
    float, _text("--label-share", "SHARE", "Score with this share of the training classes.")
]
CandidatesOption = Annotated[
    Path | None, _text("--candidates", "FILE", "Rank only this table's source and target pairs.")
]
NamesakesOption = Annotated[
    str | None, _text("--namesakes", "PROPERTY", "Score among partners that share this value.")
]
PretrainedOption = Annotated[
    str | None, _text("--pretrained", "NAME", "Fine-tune this stored encoder.")
]


def train(
    method: Annotated[str | None, typer.Argument(help="By default the best for the task.")] = None,
    classify: ClassifyOption = None,
    link: LinkOption = None,
    for_label: ForOption = None,
    graph: GraphOption = None,
    pretrained: PretrainedOption = None,
    top_k: Annotated[int, typer.Option(min=1, help="How many partners to keep for a node.")] = 10,
    out: OutOption = None,
    write: Annotated[
        str | None, _text("--write", "NAME", "Publish as predicted_NAME, or PREDICTED_NAME links.")
    ] = None,
    dry_run: DryRunOption = False,
    split: SplitOption = "auto",
    time_property: TimeOption = None,
    label_share: LabelShareOption = 1,
    candidates: CandidatesOption = None,
    namesakes: NamesakesOption = None,
    settings: SetOption = None,
    seed: SeedOption = 0,
    device: DeviceOption = "auto",
    workers: WorkersOption = 1,
) -> None:
    """Predict classes or rank links: score on held-out data, then refit on everything."""
    from hetvec.flows.reports import findings, outcome
    from hetvec.flows.training import train

    result = train(
        method,
        graph,
        classify=classify,
        link=link,
        for_label=for_label,
        pretrained=pretrained,
        top_k=top_k,
        out=out,
        write=write,
        dry_run=dry_run,
        split=split,
        time_property=time_property,
        label_share=label_share,
        candidates=candidates,
        namesakes=namesakes,
        settings=parse_settings(settings),
        seed=seed,
        device=device,
        workers=workers,
    )
    record = result.record
    print("\n".join([outcome(record), *findings(record)]))
    if tested := [score for score in record.scores if score.subset == "test"]:
        baseline = f"{tested[0].baseline_name} baseline"
        print_table(
            ["", *(score.metric for score in tested)],
            [record.method, *(f"{score.value:.3f}" for score in tested)],
            [baseline, *(f"{score.baseline:.3f}" for score in tested)],
        )
    made = f"{len(result.predictions):,} predictions from a refit on everything"
    if out:
        print(f"Wrote {made} to {out}.")
    elif not write:
        print(f"The run holds {made}. --out writes them to a file, and --write to the database.")
    if result.published:
        print(result.published.summary())


def compare(
    methods: Annotated[
        list[str] | None, typer.Argument(help="By default the task's own, and metapath2vec.")
    ] = None,
    classify: ClassifyOption = None,
    link: LinkOption = None,
    for_label: ForOption = None,
    graph: GraphOption = None,
    seeds: Annotated[int, typer.Option(min=1, help="How many seeds, from --seed on.")] = 3,
    pretrained: PretrainedOption = None,
    split: SplitOption = "auto",
    time_property: TimeOption = None,
    label_share: LabelShareOption = 1,
    candidates: CandidatesOption = None,
    namesakes: NamesakesOption = None,
    settings: SetOption = None,
    out: OutOption = None,
    as_json: JsonOption = False,
    seed: SeedOption = 0,
    device: DeviceOption = "auto",
    workers: FitsAtOnceOption = 1,
) -> None:
    """Score methods on the same splits: mean, spread and time over several seeds."""
    from hetvec.flows.comparing import compare

    rows = compare(
        methods or (),
        graph,
        classify=classify,
        link=link,
        for_label=for_label,
        seeds=seeds,
        pretrained=pretrained,
        split=split,
        time_property=time_property,
        label_share=label_share,
        candidates=candidates,
        namesakes=namesakes,
        settings=parse_settings(settings),
        out=out,
        seed=seed,
        device=device,
        workers=workers,
    ).to_pylist()
    if as_json:
        print(json.dumps(rows, indent=2))
        return
    metrics = list(dict.fromkeys(row["metric"] for row in rows))
    cells = {
        (row["method"], row["metric"]): f"{row['mean']:.3f} +-{row['spread']:.3f}" for row in rows
    }
    times = {row["method"]: f"{row['seconds']:.1f}" if row["seconds"] else "" for row in rows}
    print_table(
        ["method", *metrics, "seconds"],
        *([name, *(cells.get((name, x), "") for x in metrics), times[name]] for name in times),
    )
    print(f"Mean and standard deviation over {seeds} seeds, on held-out data.")


def explain(
    start: Annotated[str, typer.Argument(metavar="A", help="A name, an id, or Label:id.")],
    end: Annotated[str, typer.Argument(metavar="B", help="Another node.")],
    graph: GraphOption = None,
    top_k: Annotated[int, typer.Option(min=1, help="How many paths to list.")] = 10,
    as_json: JsonOption = False,
) -> None:
    """List the real paths behind a score between two nodes. Hubs count for less."""
    from hetvec.flows.explaining import explain

    found = explain(start, end, graph, top_k=top_k)
    if as_json:
        print(json.dumps(asdict(found), indent=2))
        return
    ends = " and ".join(f"{name} ({label}:{key})" for label, key, name in (found.start, found.end))
    if not found.paths:
        print(f"No path of up to three steps joins {ends}.")
        return
    total = sum(weight for _, weight in found.metapaths.values())
    count = sum(count for count, _ in found.metapaths.values())
    print(f"Found {count:,} paths between {ends}.\n")
    print_table(
        ["share", "paths", "kind of path"],
        *(
            [f"{weight / total:.0%}", f"{count:,}", kind]
            for kind, (count, weight) in list(found.metapaths.items())[:top_k]
        ),
    )
    print()
    print_table(["weight", "path"], *([f"{path.weight:.3g}", str(path)] for path in found.paths))
    print("\nEach step is a recorded edge. A path suggests a link, and does not prove one.")


def print_table(*rows: list[str]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
