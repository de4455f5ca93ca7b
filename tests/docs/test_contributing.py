import sys
from types import ModuleType

import hetvec
from hetvec.models import registry
from tests.docs.pages import ROOT, blocks
from tests.graphs import clinic


def test_the_example_method_needs_only_its_registry_line(monkeypatch):
    (code,) = [text for language, text in blocks(ROOT / "CONTRIBUTING.md") if language == "python"]
    module = ModuleType("hetvec.models.smoothed")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    exec(code, vars(module))
    monkeypatch.setitem(registry._METHODS, "smoothed", "smoothed:Smoothed")

    assert hetvec.embed("smoothed", clinic(), settings={"dim": 8}).embedding.dim == 8
    score = hetvec.train("smoothed", clinic(), classify="Disease.label").record.scores[0]
    assert score.value > 2 * score.baseline
