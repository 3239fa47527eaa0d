"""Imported by the fork server. One case there does the lazy imports that every forked process would repeat."""

import gc
import tempfile
from pathlib import Path

import psycopg_pool  # noqa: F401
import sqlalchemy.dialects.postgresql  # noqa: F401

import evals.faults.matrix  # noqa: F401
import membrane.graphs.tool_calls
import membrane.tools.refund.shopify
import membrane.tools.refund.woocommerce.store  # noqa: F401
from evals.peers.models import reading
from evals.peers.stripe import StrictStripe
from evals.shop import Shop
from membrane.testing import ScriptedModel

with tempfile.TemporaryDirectory() as folder, StrictStripe() as stripe:
    shop = Shop(Path(folder))
    shop.use_stripe(stripe)
    with shop.open(model=ScriptedModel(replies=[reading()])) as desk:
        desk.submit("refund", shop.mail(shop.sell().email, "It broke."))
        desk.submit("refund", shop.form(shop.sell()))
gc.freeze()
