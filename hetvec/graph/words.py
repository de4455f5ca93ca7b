"""The words in a label's, a relationship's or a property's name."""

import re


def words(name: str) -> list[str]:
    """The lower-case words of `orderID` or `order_id`. There is always one."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()) or [name]
