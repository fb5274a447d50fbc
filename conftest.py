"""Settings for the tests and the doctests."""

import os

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def own_kernel_cache(tmp_path_factory):
    """Compiled kernels go to a folder of this run, which its workers share, and not to the user's cache."""
    folder = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        folder = folder.parent
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BIRDSALL_CACHE", str(folder / "kernels"))
        yield
