import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from hetvec.flows.schema.roles import Hop, Role, parse_route, propose_roles, spell_route


def proposed(*relations):
    roles = propose_roles({tuple(relation.split(".")): 1 for relation in relations})
    return {role.name: list(role.paths) for role in roles}


def test_clear_names_become_roles_in_either_direction():
    assert proposed(
        "Germ.CAUSES.Ill", "Ill.causedBy.Toxin", "Ill.HAS_SYMPTOM.Sign", "Ill.is treated with.Pill"
    ) == {
        "Causes": ["(:Ill)<-[:CAUSES]-(:Germ)", "(:Ill)-[:causedBy]->(:Toxin)"],
        "Symptoms": ["(:Ill)-[:HAS_SYMPTOM]->(:Sign)"],
        "Treatments": ["(:Ill)-[:`is treated with`]->(:Pill)"],
    }


@pytest.mark.parametrize(
    "name", ["ASSOCIATED_WITH", "TRIALLED_FOR", "PALLIATES", "NOT_TREATS", "MAY_CAUSE", "PRESENTS"]
)
def test_any_other_relation_keeps_its_own_name(name):
    assert proposed(f"A.{name}.B") == {name: [f"(:A)-[:{name}]->(:B)"]}


@given(st.lists(st.text(min_size=1), min_size=5, max_size=5), st.booleans(), st.booleans())
def test_a_route_with_any_names_is_read_back(names, first, second):
    route = Hop(*names[:3], first), Hop(*names[2:], second)
    assert parse_route(spell_route(route)) == route


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"paths": ["(:A)-[:R]-(:B)"]},
        {"paths": ["(:A)-[:R]->(:B) extra"]},
        {"paths": ["(:A)"]},
        {"paths": ["(:A)-[:R]->(:B)"], "label": "B"},
    ],
)
def test_a_role_that_cannot_be_followed_is_refused(fields):
    with pytest.raises(ValidationError, match=r"not a path|either paths or a label"):
        Role(name="R", **fields)
