import pytest

from tests.dask.clusters import local_client


@pytest.fixture(scope="session")
def cluster_client():
    """Two worker processes of two threads. One that is killed is started again."""
    with local_client(n_workers=2, threads_per_worker=2) as client:
        yield client
