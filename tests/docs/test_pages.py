"""Whatever any page shows must exist: its commands, options, settings, config keys and links."""

import ast
import re
import tomllib

import pytest
import typer.main

import hetvec
from hetvec.cli.app import app
from hetvec.models import registry
from tests.docs.pages import PAGES, ROOT, blocks, shown_commands, without_code

SHARED_SETTINGS = {"deterministic", "spectral_propagation"}
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def parsed(arguments):
    """What a command would be called with."""
    group = typer.main.get_command(app)
    while hasattr(group, "commands"):
        name, *arguments = arguments
        group = group.commands[name]
    return group.make_context(name, list(arguments)).params


@every_page
def test_commands_parse_and_name_real_settings(page):
    for arguments in shown_commands(page):
        if any(re.fullmatch(r"\[[A-Z]+\]|\[--.*|\.\.\.", each) for each in arguments):
            continue  # A synopsis, such as `hetvec refresh [PROPERTY]`.
        values = parsed(arguments)
        if (name := values.get("method")) and name.islower():
            known = {*registry.lookup(name).Config.model_fields, *SHARED_SETTINGS}
            given = {each.partition("=")[0] for each in values.get("settings") or ()}
            assert given <= known, arguments


@every_page
def test_config_snippets_are_valid(page):
    for language, text in blocks(page):
        if language == "toml":
            hetvec.Config.model_validate(tomllib.loads(text))


@every_page
def test_python_snippets_use_public_names(page):
    for language, text in blocks(page):
        for node in ast.walk(ast.parse(text)) if language == "python" else ():
            if isinstance(node, ast.Attribute) and ast.unparse(node.value) == "hetvec":
                assert node.attr in hetvec.__all__


@every_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", without_code(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)$", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", x.lower()).replace(" ", "-") for x in headings]


def test_every_method_is_in_the_manual():
    manual = "".join(page.read_text("utf-8") for page in ROOT.glob("docs/*.md"))
    assert [name for name in registry.names() if f"`{name}`" not in manual] == []
