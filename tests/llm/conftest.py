import pytest
from chat_server import ChatServer


@pytest.fixture
def server():
    """A server whose replies are numbered, so that no two samples are alike."""
    with ChatServer(lambda request: [f"reply {request.number}.{choice}" for choice in range(request.n)]) as running:
        yield running
