"""Types of field that settings and forms share."""

import codecs
import re
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints

from membrane.state.base import Text

any_case = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
as_typed = BeforeValidator(  # "Store credit" for store_credit.
    lambda value: re.sub(r"[\s-]+", "_", value.strip().lower()) if isinstance(value, str) else value
)


def _is_address(text: str) -> str:
    local, _, domain = text.rpartition("@")
    if not local or not domain or any(char in ' <>,;:"()[]\\@' for char in local + domain):
        raise ValueError(f"{text!r} is not a mail address")
    if not text.isprintable():
        raise ValueError(f"{text!r} holds a control character")
    return text


def _is_encoding(name: str) -> str:
    try:
        "".encode(name)
        return codecs.lookup(name).name
    except LookupError:
        raise ValueError(f"{name!r} is not a text encoding") from None


Currency = Annotated[str, StringConstraints(pattern="^[A-Za-z]{3}$", to_upper=True)]
Encoding = Annotated[str, AfterValidator(_is_encoding)]
# A form or a reviewer may type an id, an order's number or a SKU as a number.
Typed = Annotated[Text, BeforeValidator(lambda value: str(value) if type(value) is int else value)]
Address = Annotated[str, Field(max_length=320), any_case, AfterValidator(_is_address)]
Seconds = Annotated[float, Field(gt=0, le=600)]
Target = Annotated[str, Field(pattern=r"^.+:\w+$")]  # "file.py:function" or "package.module:function".
DateOrder = Literal["dmy", "mdy", "ymd"]
