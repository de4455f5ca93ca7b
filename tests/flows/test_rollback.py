"""What the flow does after a person has rolled its run back."""

import pytest

import hetvec
from hetvec.flows.config import Config
from hetvec.flows.pipelines.pipeline import Pipeline
from hetvec.flows.store.runs import HeldError
from tests.flows.pipelines import QUICK, no_workers  # noqa: F401
from tests.graphs import clinic


@pytest.mark.usefixtures("no_workers")
def test_the_schedule_does_not_undo_a_rollback_and_a_person_may(database):
    hetvec.load(clinic(), database)
    good, bad = (
        Config(write="embedding", settings=QUICK, seed=seed, gate={"evaluate": False})
        for seed in (0, 1)
    )
    [first], [second] = (Pipeline(config, scheduled=True).run() for config in (good, bad))
    hetvec.rollback()
    with pytest.raises(HeldError, match=f"run {second.id} had this graph and config"):
        Pipeline(bad, scheduled=True).run()
    assert [live.run for live in hetvec.publications(database)] == [first.id]
    assert Pipeline(bad).run()[0].published
