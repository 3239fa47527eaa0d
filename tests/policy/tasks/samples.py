"""A catalogue with two actions and two look-ups."""

from pydantic import create_model

from membrane.policy.outgoing import Prose, Recipient
from membrane.policy.tasks.skills import Catalogue, Skill, Sql


def skill(name, /, acts=True, **slots):
    fields = {slot: kind if isinstance(kind, tuple) else (kind, ...) for slot, kind in slots.items()}
    return Skill(name=name, description=f"Does {name}.", slots=create_model("Slots", **fields), acts=acts)


MAIL = skill("send_email", to=Recipient, body=Prose, urgent=(bool, False))
CREATE = skill("call_api:create", name=str, seats=(int, 1))
FIND = skill("query_user", acts=False, user=str)
QUERY = skill("query_database", acts=False, sql=Sql)
CATALOGUE = Catalogue({each.name: each for each in (MAIL, CREATE, FIND, QUERY)}, {"fax": "Buy a fax machine."})
