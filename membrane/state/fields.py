"""Types of field that settings and forms share."""

from typing import Annotated

from pydantic import AfterValidator, Field

from membrane.state.refund.export_format import any_case


def _is_address(text: str) -> str:
    local, _, domain = text.rpartition("@")
    if not local or not domain or any(char in ' <>,;:"()[]\\@' for char in local + domain):
        raise ValueError(f"{text!r} is not a mail address")
    if not text.isprintable():
        raise ValueError(f"{text!r} holds a control character")
    return text


Address = Annotated[str, Field(max_length=320), any_case, AfterValidator(_is_address)]
Seconds = Annotated[float, Field(gt=0, le=600)]
Target = Annotated[str, Field(pattern=r"^.+:\w+$")]  # "file.py:function" or "package.module:function".
