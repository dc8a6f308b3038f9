"""The methods by which subclasses steered TreeQuest 0.3.3's algorithms, and which steer nothing here."""

import warnings

HOOKS = {
    "ABMCTSA": ("_get_expand_node_and_action", "_get_generation_action", "_select_child", "_backpropagate"),
    "ABMCTSM": ("get_expand_node_and_action", "_get_generation_action", "_select_child"),
    "MultiArmedBanditUCBAlgo": ("_select_action",),
    "StandardMCTS": ("_select", "_uct_score", "_update_priors", "_backpropagate"),
    "TreeOfThoughtsBFSAlgo": ("_next_nodes_and_actions",),
}
CALLED_BY_STEP = ("ask", "ask_batch", "tell")

_REMEDY = (
    "Override select(self, search, actions) instead: it returns a node's id and an action, and may call "
    'super().select. See "Your own" in docs/algorithms.md'
)


def check_overrides(cls: type) -> None:
    """A subclass that overrides one would search differently without a word. With its own `select`, it may call any."""
    ours = next(base for base in cls.__mro__ if base.__module__.startswith("treequest."))

    def overrides(name: str) -> bool:
        return getattr(cls, name, None) is not getattr(ours, name, None)

    if overrides("select"):
        return
    for hook in filter(overrides, HOOKS.get(ours.__name__, ())):
        raise TypeError(
            f"{cls.__name__} overrides {hook}, a hook of TreeQuest's {ours.__name__} that is not called here. {_REMEDY}"
        )
    # These still run where the program calls them itself, so they are not refused.
    if not overrides("step") and (methods := list(filter(overrides, CALLED_BY_STEP))):
        warnings.warn(
            f"{cls.__name__} overrides {' and '.join(methods)}, which step does not call here, unlike in TreeQuest; "
            f"nor does ask call ask_batch. {_REMEDY}",
            stacklevel=3,
        )
