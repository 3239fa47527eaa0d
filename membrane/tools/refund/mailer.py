"""Sends the desk's letters."""

from membrane.checkpoints.refund.labels import Labels
from membrane.policy.refund.invitations import placeholder
from membrane.policy.refund.story import dated
from membrane.state.proposal import Effect, Receipt
from membrane.state.refund.story import LABEL
from membrane.tools.connectors import Connectors
from membrane.tools.mail import Letter, Mailer
from membrane.tools.refund.links import links


class LinkingMailer:
    """Fills in what is known only as a mail leaves: its links, a return's last day, and its label."""

    polled = False

    def __init__(self, home: Connectors) -> None:
        self._home = home
        self._mailer: Mailer = home.mailer()
        self.timeout, self.key_lifetime = self._mailer.timeout, self._mailer.key_lifetime

    def send(self, effect: Effect) -> Receipt:
        letter, args = Letter.of(effect), effect.action.args
        letter = letter._replace(body=dated(effect, self._home.settings.shop.timezone))
        for order in args.get("links", ()):
            url = links(self._home).url(order, letter.to, language=args["language"], case=effect.case)
            letter = letter._replace(body=letter.body.replace(placeholder(order), url))
        if args.get(LABEL):
            with self._home.db.read() as tx:
                label = Labels(tx.session).of(effect.case)
            letter = letter._replace(file=label and (label.file_name, label.content_type, label.content))
        return self._mailer.post(letter)

    def find(self, effect: Effect) -> Receipt | None:
        return self._mailer.find(effect)
