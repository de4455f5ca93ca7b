"""The manual's pages, and the snippets on them."""

import re
import shlex
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("benchmarks/*.md")])


def blocks(page):
    """Each fenced block as (language, text), in order."""
    return re.findall(r"^```(\w+)\n(.*?)^```$", page.read_text("utf-8"), re.M | re.S)


def commands(text):
    """The arguments of each line, plain or indented as code, that calls `hetvec`."""
    found = []
    for line in re.findall(r"^(?:    )?(hetvec .*)$", text.replace("\\\n", " "), re.M):
        for call in line.split(" && "):
            found.append(shlex.split(call, comments=True)[1:])
    return found


def without_code(page):
    return re.sub(r"```.*?```|`[^`]*`|^    [^\n]*", "", page.read_text("utf-8"), flags=re.M | re.S)


def shown_commands(page):
    prose = re.sub(r"^```.*?^```$", "", page.read_text("utf-8"), flags=re.M | re.S)
    indented = "\n".join(line for line in prose.splitlines() if line.startswith("    "))
    scripts = [text for language, text in blocks(page) if language == "sh"]
    return commands("\n".join([indented, *scripts]))
