"""The runner: one call runs a search concurrently, within budget, and keeps every paid result."""

from treequest.run.entry import asearch, search
from treequest.run.result import SearchError, SearchResult

__all__ = ["SearchError", "SearchResult", "asearch", "search"]
