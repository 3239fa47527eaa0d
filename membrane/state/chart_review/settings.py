"""The chart_review graph's part of `membrane.toml`."""

from decimal import Decimal

from pydantic import Field

from membrane.state.base import Frozen
from membrane.state.fields import Encoding


class ReviewBudget(Frozen):
    """It has no time of its own, since the model's time-out bounds each step."""

    steps: int = Field(default=12, ge=2, le=1000)  # Model calls. One is kept for the self-check.
    tokens: int = Field(default=150_000, ge=1)
    cost: Decimal | None = Field(default=None, gt=0)


class ChartReview(Frozen):
    packs: tuple[str, ...] = Field(default=("general", "china"), min_length=1)  # Those that ship, or files.
    encoding: Encoding = "utf-8"  # Of text files with no BOM.
    part_characters: int = Field(default=8000, ge=500, le=200_000)
    self_check: bool = True
    budget: ReviewBudget = ReviewBudget()
