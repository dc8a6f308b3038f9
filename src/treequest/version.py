"""The release's number. It stands apart so that no module has to import the package itself."""

__version__ = "3.0.0"
