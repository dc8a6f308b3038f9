"""The runner: one pool of calls for one search or many, within its limits, with every paid result kept."""

from treequest.run.entry import asearch, asearch_many, search, search_many
from treequest.run.result import SearchError, SearchResult, Study

__all__ = ["SearchError", "SearchResult", "Study", "asearch", "asearch_many", "search", "search_many"]
