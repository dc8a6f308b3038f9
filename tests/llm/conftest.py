import pytest
from chat_server import ChatServer, numbered

from treequest.llm import Chat


@pytest.fixture
def server():
    with ChatServer(numbered) as running:
        yield running


@pytest.fixture
def chat(server):
    return Chat("m", base_url=server.url)
