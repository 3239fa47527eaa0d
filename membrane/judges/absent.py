"""What stands in for the embedded judge where its extra isn't installed."""

from membrane.state.base import Reason
from membrane.state.loop import Menu, Move
from membrane.state.verdict import Question, Verdict


class AbsentJudge:
    """Suggests nothing, so that free text goes to a person as it is."""

    chats = False

    def fingerprint(self, question: Question) -> str:
        return "absent"

    def ask(self, question: Question) -> Verdict:
        failure = Reason(code="no_embedded_model", text="The embedded judge isn't installed, so it suggests nothing.")
        return Verdict(judge="embedded", fingerprint=self.fingerprint(question), failure=failure)

    def choose(self, menu: Menu) -> Move:
        return Move(failure=Reason(code="no_chat_model", text="No chat model is set, so no tool is called."))
