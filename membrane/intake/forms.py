"""A form: one JSON object, from the shop's own site or from one of its staff."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from email.utils import parseaddr
from functools import cache
from typing import Annotated, Any, cast

from pydantic import BaseModel, BeforeValidator, Field, ValidationError, create_model
from pydantic.json_schema import WithJsonSchema

from membrane.errors import InputError
from membrane.intake.dates import moment
from membrane.state.base import Frozen, Json, Text, digest, explain
from membrane.state.fields import Address, Typed
from membrane.state.request import Request
from membrane.state.settings import ShellSettings

MAX_TEXT = 100_000


def _bare(address: Any) -> Any:
    """`Ada <ada@example.com>` is her address too."""
    return (
        parseaddr(address)[1]
        if isinstance(address, str) and len(address) < 1000 and address.count("<") == 1
        else address
    )


class Envelope(Frozen):
    id: Typed | None = Field(
        default=None, max_length=200, description="The request's own id. The same id again is the same case."
    )
    text: Text = Field(default="", max_length=MAX_TEXT, description="The sender's words.")
    received_at: datetime | str | int | None = Field(default=None, description="When it arrived. Else now.")


class FromCustomer(Envelope):
    email: Annotated[Address, BeforeValidator(_bare)]


@cache
def whole_form(fields: type[BaseModel], *, staff: bool) -> type[Envelope]:
    """Staff don't say who they are: the command line or a server's authentication does."""
    envelope = Envelope if staff else FromCustomer
    bases: Any = envelope if fields is Frozen else (fields, envelope)
    return cast(type[Envelope], create_model("Form", __base__=bases, __config__=Frozen.model_config))


def input_schema(fields: type[BaseModel], *, staff: bool, choices: Mapping[str, Sequence[str]]) -> type[BaseModel]:
    """For LangGraph and Studio: a form, or the id of a case to run again. It is only shown, and `take` checks."""
    more: dict[str, Any] = {} if staff else {"email": (str | None, Field(None, description="The sender's address."))}
    more["case"] = (str | None, Field(None, description="Instead of a request: the id of a case to run again."))
    more |= dict.fromkeys(("given", "seal"), (Annotated[object, WithJsonSchema(None)], None))  # Hidden.
    base = whole_form(fields, staff=staff)
    required = [name for name, field in base.model_fields.items() if field.is_required()] or ["text"] * (
        fields is Frozen
    )

    def for_studio(schema: Json) -> None:
        """It draws a plain field only for a plain type."""
        schema["required"] = required
        for name, shown in schema["properties"].items():
            if kinds := [kind for kind in shown.get("anyOf", ()) if kind != {"type": "null"}]:
                shown.update({"anyOf": kinds} if len(kinds) > 1 else shown.pop("anyOf") and kinds[0])
            if shown.get("default", "") is None:
                del shown["default"]
            if choices.get(name):
                shown["enum"] = list(choices[name])

    config = {"json_schema_extra": for_studio}
    return create_model(
        "Input", __base__=base, __doc__="One request, as a form sends it.", __cls_kwargs__=config, **more
    )


def read_form(
    data: object,
    fields: type[BaseModel],
    settings: ShellSettings,
    now: datetime,
    *,
    user: str | None = None,
    source: str | None = None,
) -> Request:
    """`fields` is what this graph's form may say besides. An unknown key is refused: it may be a misspelt `items`.

    `user` is the member of staff who sent it. With no id, the same words about another `source` are another request.
    """
    if not isinstance(data, dict):
        email = "" if user else ' "email": "…",'
        raise InputError(f'A request must be an object, such as {{"id": "r-1",{email} "text": "…"}}.')
    model = whole_form(fields, staff=user is not None)
    names = {name.lower(): name for name in model.model_fields}
    filled = {
        names.get(str(key).strip().lower(), str(key)): _trimmed(key, value, fields)
        for key, value in data.items()
        if value is not None and not (isinstance(value, str) and not value.strip())
    }
    try:
        form: Any = model.model_validate(filled)
    except ValidationError as error:
        raise InputError(explain(error, model)) from None
    own = form.model_dump(mode="json", include=fields.model_fields.keys() - {"text"}, exclude_none=True)
    own = {key: value for key, value in own.items() if value not in ([], {})}
    if not form.text and not own:
        raise InputError("text is missing.")
    return Request(
        id=form.id or digest([form.text, own, *filter(None, [source])]),
        sender=user or form.email,
        channel="form",
        verified=user is not None or settings.forms.signed_in,
        received_at=now if form.received_at is None else moment(form.received_at, settings.shop.timezone),
        text=form.text,
        fields=own,
        known_by_time=not form.id and form.received_at is not None,
    )


def _trimmed(key: object, value: object, fields: type[BaseModel]) -> object:
    """A form that declares `text` itself gets it as it is, so that offsets into it hold."""
    return value.strip() if isinstance(value, str) and not (key == "text" and key in fields.model_fields) else value
