"""What storage raises."""


class CheckpointError(ValueError):
    """A file that cannot be used as asked. It is left as it was."""


class UnstorableError(TypeError):
    """A state that a checkpoint cannot hold."""
