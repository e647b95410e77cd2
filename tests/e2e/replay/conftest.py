"""A test that uses `device` runs on the GPU if there is one, and so is marked `gpu` as well."""

import pytest
from emulated_or_real import Device


@pytest.fixture(scope="module")
def device(run, has_gpu, tmp_path_factory):
    return Device(run, has_gpu, tmp_path_factory.mktemp("é replay"))


def pytest_itemcollected(item):
    if "device" in item.fixturenames:
        item.add_marker("gpu")
