import pytest

from membrane.judges.embedded import minilm
from tests.graphs.research.stages import DOCUMENTS, Stages

_EMBEDDER = minilm.MiniLM()


@pytest.fixture(autouse=True)
def one_embedder(monkeypatch):
    """Loading it for each desk would take most of the time."""
    monkeypatch.setattr(minilm, "MiniLM", lambda: _EMBEDDER)


@pytest.fixture
def model():
    stages = Stages()
    yield stages
    assert not [stage for stage, left in stages.script.items() if left and not callable(left)]


@pytest.fixture
def stock():
    def stock(shop, **research):
        (shop.folder / "library").mkdir(exist_ok=True)
        for name, text in DOCUMENTS.items():
            (shop.folder / "library" / name).write_text(text)
        shop.configure(research={"sources": "library", **research})
        return shop

    return stock


@pytest.fixture
def desk(shop, stock, model):
    with stock(shop).open(model=model) as opened:
        yield opened


@pytest.fixture
def small_desk(small_shop, stock, model):
    with stock(small_shop).open(model=model) as opened:
        yield opened
