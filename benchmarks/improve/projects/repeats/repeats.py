def without_repeats(words):
    """The words in their order, each only once."""
    kept = []
    for word in words:
        if word not in kept:
            kept.append(word)
    return kept
