"""The node's menus, which are menu sockets in Blender 5 and whole numbers before it."""

from typing import Any

from ...denoise_core.options import OPTIONS

FOLLOW_SCENE = "follow_scene"

# Saved files hold positions in these lists, so they may only grow at the end.
MENUS = {
    "Prefilter": ("none", "fast", "accurate"),
    "Quality": (FOLLOW_SCENE, "high", "balanced", "fast", "best"),
}
DEFAULTS = {"Prefilter": "accurate", "Quality": FOLLOW_SCENE}


def title(choice: str) -> str:
    return choice.replace("_", " ").title()


def describe(menu: str, choice: str) -> str:
    if choice == FOLLOW_SCENE:
        return "The scene's final quality for Denoise nodes"
    return OPTIONS[menu.lower()].choices[choice]


def choice_of(menu: str, value: str | float) -> str:
    """Return the choice that a socket's value, or a property of Blender's own node, stands for."""
    if isinstance(value, str):
        return value.lower().replace(" ", "_") or DEFAULTS[menu]
    return MENUS[menu][max(0, min(int(value), len(MENUS[menu]) - 1))]


def choose(node: Any, menu: str, choice: str) -> None:
    socket = node.inputs[menu]
    socket.default_value = title(choice) if socket.type == "MENU" else MENUS[menu].index(choice)
