import inspect

import pytest

import skysift

FUNCTIONS = [name for name in skysift.__all__ if name.islower()]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_notebook_can_show_a_functions_signature(name):
    assert inspect.signature(getattr(skysift, name)).parameters


@pytest.mark.parametrize("kind", [skysift.Model, skysift.Result])
def test_a_notebook_can_show_the_signatures_of_methods(kind):
    for name, method in inspect.getmembers(kind, inspect.isfunction):
        assert name.startswith("_") or inspect.signature(method).parameters
