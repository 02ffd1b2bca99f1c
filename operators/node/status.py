"""What a node says about itself: a mark in its label, and the reason in its tooltip and the log."""

from collections.abc import Iterable
from functools import cache
from typing import Any

from ...denoise_core.monitor import log
from .group import DESCRIPTION, NAME

MARK = "Not denoised: "


def show(node: Any, messages: Iterable[str], *, denoised: bool) -> None:
    """Show the messages in the node's tooltip and log them, unless it shows them already."""
    description = " ".join(dict.fromkeys(messages)).strip() or DESCRIPTION
    if not (node.id_data.is_editable and node.node_tree.is_editable):
        _log_once(about(node, description))
        return
    if node.node_tree.description != description:
        node.node_tree.description = description
        if description != DESCRIPTION:
            log.warning("%s", about(node, description))
    label = ("" if denoised else MARK) + (node.label.removeprefix(MARK) or NAME)
    if node.label != label:
        node.label = label


@cache
def _log_once(message: str) -> None:
    """Log a message only once. A linked node is read-only, so it cannot store its last message."""
    log.warning("%s", message)


def message_of(node: Any) -> str:
    return str(node.node_tree.description).removeprefix(DESCRIPTION)


def has_failed(node: Any) -> bool:
    return bool(node.label.startswith(MARK))


def about(node: Any, message: str) -> str:
    return f"Node '{node.name}': {message}"
