"""Grids of cases, of which the plain run takes a telling few and the exhaustive one all."""

import pytest


def sweep(cases, *plain):
    """For `parametrize`. `plain` are the places of the cases that always run."""
    return [
        pytest.param(
            *(case if type(case) is tuple else [case]), marks=() if at in plain else pytest.mark.exhaustive
        )
        for at, case in enumerate(cases)
    ]
