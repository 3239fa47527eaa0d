"""The research graph's part of `membrane.toml`."""

from pydantic import Field

from membrane.state.base import Frozen
from membrane.state.fields import Target
from membrane.state.settings import Budget


class ResearchBudget(Budget):
    steps: int = Field(default=30, ge=4, le=1000)  # Model calls. Three are kept for the draft.
    seconds: float = Field(default=900, gt=0)


class Research(Frozen):
    sources: str | None = None
    parallel: int = Field(default=3, ge=1, le=16)
    tools: tuple[Target, ...] = ()
    budget: ResearchBudget = ResearchBudget()
