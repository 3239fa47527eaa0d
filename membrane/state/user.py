from typing import Annotated, Literal

from pydantic import StringConstraints

from membrane.state.base import Frozen
from membrane.state.settings import Amounts

UserRole = Literal["viewer", "reviewer", "admin", "warehouse", "finance", "intake"]

NAME = r"^[\w.@+-]{1,100}$"
OWNER = "the owner"  # Whoever can open the database. No user's name has a space.
NAMELESS = "whoever resumed the agent"


class User(Frozen):
    """Someone who comes from afar, under a name that a server has authenticated.

    A viewer reads, a reviewer decides within a limit, and an admin also sets the autonomy. The warehouse records
    parcels and jobs, and finance works the payout list. Both read as a viewer does, and approve nothing. An intake user
    is the shop's own site: it vouches for the senders of its requests, and may do nothing else.
    """

    name: Annotated[str, StringConstraints(pattern=NAME, to_lower=True)]
    role: UserRole
    limit: Amounts | None = None  # The most for one proposal. None is no limit; an unlisted currency is zero.

    @property
    def may_decide(self) -> bool:
        return self.role in ("reviewer", "admin")

    def may_work_as(self, role: UserRole) -> bool:
        """Whoever decides may also do the warehouse's and finance's work."""
        return self.may_decide or self.role == role
