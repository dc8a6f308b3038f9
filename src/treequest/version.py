"""The release's number. It stands apart so that no module has to import the package itself."""

__version__ = "2.0.0"
