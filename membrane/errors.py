"""What can go wrong, by who has to act. Every message gives the cause and, where there is one, the remedy."""


class MembraneError(RuntimeError):  # A LangGraph server withholds the message of a plain Exception.
    """The base of every error that Membrane raises on purpose."""


class ConfigError(MembraneError):
    """The operator must fix the call, the configuration or the order source."""


class MissingExtra(ConfigError, ImportError):
    """A feature's libraries aren't installed. The message gives the command."""


class InputError(MembraneError):
    """One request, line or file can't be read. The rest of the input is unaffected."""


class DecisionError(MembraneError):
    """A person's decision can't be taken, and the case is as it was."""


class Unforeseeable(MembraneError):
    """What a change would come to can't be told without making it."""


class UnknownCase(MembraneError, LookupError):
    """No case, or more than one, goes by that name."""


class DatabaseError(MembraneError):
    """Membrane's own database can't be used. Nothing is lost: the same call carries on once it is back."""


class Outage(MembraneError):
    """A service can't be used right now, and did nothing. The case waits for `sweep`."""


class Throttled(Outage):
    """The service has said how long to stay away."""

    def __init__(self, message: str, seconds: float) -> None:
        super().__init__(message)
        self.seconds = seconds


class Parked(Outage):
    """The service wasn't even tried, so the wait doesn't count against the case's retries."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class SignedOut(Parked):
    """The mailbox's owner must give their consent again."""

    def __init__(self, message: str) -> None:
        super().__init__("outage", message)


class Withheld(Parked):
    """A service is up, but won't give what a case needs. Waiting won't help, so a person gets the case at once."""

    def __init__(self, message: str) -> None:
        super().__init__("withheld", message)
