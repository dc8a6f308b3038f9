"""The methods by which subclasses steered TreeQuest 0.3.3's algorithms. Nothing calls them here."""

HOOKS = {
    "ABMCTSA": ("_get_expand_node_and_action", "_get_generation_action", "_select_child", "_backpropagate"),
    "ABMCTSM": ("get_expand_node_and_action", "_get_generation_action", "_select_child"),
    "MultiArmedBanditUCBAlgo": ("_select_action",),
    "StandardMCTS": ("_select", "_uct_score", "_update_priors", "_backpropagate"),
    "TreeOfThoughtsBFSAlgo": ("_next_nodes_and_actions",),
}


def refuse_old_hooks(cls: type) -> None:
    """A subclass that overrides one would search differently without a word. With its own `select`, it may call any."""
    for ours in cls.__mro__[1:]:
        if ours.__module__.startswith("treequest.") and getattr(cls, "select", None) is getattr(ours, "select", None):
            for hook in HOOKS.get(ours.__name__, ()):
                if hasattr(cls, hook):
                    raise TypeError(
                        f"{cls.__name__} overrides {hook}, a hook of TreeQuest's {ours.__name__} that is never called "
                        "here. Override select(self, search, actions) instead: it returns a node's id and an action, "
                        'and may call super().select. See "Your own" in docs/algorithms.md'
                    )
