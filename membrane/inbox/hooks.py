"""`POST /hooks/GRAPH`: a signed request from the shop's own site. It is stored before it is answered."""

import hmac

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse

from membrane import handling
from membrane.errors import InputError
from membrane.intake.files import MAX_LINE, parse_json
from membrane.intake.mail import MAX_MAIL_BYTES
from membrane.web import Parts

router = APIRouter()

MAX_BYTES = MAX_MAIL_BYTES
SECRET = "MEMBRANE_HOOK_SECRET"

_TOLERANCE = 300  # Seconds. A replay inside it is harmless, since it is the same case.


@router.post("/hooks/{graph}")
async def hook(request: Request, services: Parts, graph: str) -> Response:
    secret, stamp = services.environ.get(SECRET, ""), request.headers.get("X-Membrane-Timestamp", "")
    if not secret:
        raise HTTPException(401, f"Hooks are off until {SECRET} is set.")
    if not (stamp.isdecimal() and len(stamp) < 12 and abs(int(stamp) - services.db.now().timestamp()) <= _TOLERANCE):
        raise HTTPException(401, f"X-Membrane-Timestamp must be Unix seconds, within {_TOLERANCE} of now.")
    body = await request.body()
    signature = hmac.new(secret.encode(), f"{stamp}.{graph}.".encode() + body, "sha256").hexdigest()
    if not hmac.compare_digest(request.headers.get("X-Membrane-Signature", "").encode(), signature.encode()):
        raise HTTPException(401, "X-Membrane-Signature must be the hex HMAC-SHA256 of TIMESTAMP.GRAPH.BODY.")
    if graph not in services.graphs:
        raise HTTPException(404, "There is no such graph.")
    if services.definition(graph).staff:
        raise HTTPException(403, "This graph takes requests only from staff, and a hook speaks for customers.")
    is_mail = request.headers.get("Content-Type", "").startswith("message/rfc822")
    if not is_mail and len(body) > MAX_LINE:
        raise HTTPException(413, f"The limit for a form is {MAX_LINE:,} bytes.")
    try:
        given = body if is_mail else parse_json(body.decode("utf-8-sig", "surrogateescape"))
        case = await run_in_threadpool(handling.admit, services, graph, given)
    except InputError as error:
        raise HTTPException(400, str(error)) from None
    request.app.state.worker.run_soon(case)
    return JSONResponse(case.public().line(), 202)
