import os

import pytest


@pytest.mark.parametrize("index", range(7))
def test_many(cluster, index):
    if index == 1:
        os._exit(1)
