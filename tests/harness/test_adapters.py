"""Adapters are imported by name, so the type checker cannot hold them to their protocol."""

import inspect
import re
from typing import get_type_hints

import pytest
from pydantic import TypeAdapter

from fleet.harness.adapter import Adapter, adapter_for
from fleet.model.settings import AGENT_HARNESSES


@pytest.mark.parametrize("harness", AGENT_HARNESSES)
def test_every_agent_harness_has_a_complete_adapter(harness):
    adapter = adapter_for(harness)
    for name, hint in get_type_hints(Adapter).items():
        TypeAdapter(hint).validate_python(getattr(adapter, name), strict=True)
    for name, method in inspect.getmembers(Adapter, inspect.isfunction):
        if not name.startswith("_"):
            _self, *parameters = inspect.signature(method).parameters
            assert list(inspect.signature(getattr(adapter, name)).parameters) == parameters, name
    for model in filter(None, adapter.TIER_MODELS):
        assert adapter.MODEL_PATTERN is None or re.fullmatch(adapter.MODEL_PATTERN, model)
