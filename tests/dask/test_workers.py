import contextlib
import subprocess
import sys
import types

import pytest

import ensemblekit as ek
from ensemblekit.dask import ClusterError, check_workers
from ensemblekit.registry import Entry, registry
from ensemblekit_plugins import Bagging, Tree
from tests.dask.clusters import local_client


@contextlib.contextmanager
def installed_on_one_worker(client, folder, name, version):
    """A distribution's metadata, ahead of any other of that name."""
    (info := folder / f"{name}-{version}.dist-info").mkdir()
    (info / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
    address, path = max(client.nthreads()), str(folder)
    client.run(lambda: sys.path.insert(0, path), workers=[address])
    try:
        yield address
    finally:
        client.run(lambda: sys.path.remove(path), workers=[address])


def local_learner():
    @ek.part("local_tree")
    class LocalTree(Tree):
        pass

    return LocalTree


def test_workers_are_listed_with_their_threads(cluster_client):
    model = ek.fit("tree", [[0.0], [1.0]], [0.5, 1.5])
    threads = check_workers(cluster_client, Bagging(learner=local_learner()()), model)
    assert threads == dict.fromkeys(cluster_client.nthreads(), 2)


@pytest.mark.parametrize("name", ["ensemblekit", "numpy", "numba"])
def test_another_version_is_refused(cluster_client, tmp_path, name):
    with (
        installed_on_one_worker(cluster_client, tmp_path, name, "0.0.1") as address,
        pytest.raises(ClusterError, match=f"worker {address} has {name} 0.0.1.*install {name}=="),
    ):
        check_workers(cluster_client, Tree())


def test_a_plugin_is_needed_only_by_specs_that_use_it(cluster_client, monkeypatch):
    cls = local_learner()
    monkeypatch.setitem(registry().claims, "local_tree", [Entry(cls, "local-trees", "1.2")])
    assert check_workers(cluster_client, Bagging())
    with pytest.raises(ClusterError, match=r"worker tcp.* lacks local-trees; install .*==1\.2"):
        check_workers(cluster_client, Bagging(learner=cls()))


def test_a_module_that_only_this_process_has_is_named(cluster_client, monkeypatch):
    cls = local_learner()
    cls.__module__, cls.__qualname__ = "my_parts", "LocalTree"
    monkeypatch.setitem(sys.modules, "my_parts", types.ModuleType("my_parts"))
    sys.modules["my_parts"].LocalTree = cls
    with pytest.raises(ClusterError, match=r"cannot load LocalTree.*my_parts.*upload_file"):
        check_workers(cluster_client, cls())


def test_a_cluster_without_workers_is_refused():
    with local_client(n_workers=0) as client, pytest.raises(ClusterError, match="no workers"):
        check_workers(client, Tree())


def test_the_client_comes_first():
    with pytest.raises(ClusterError, match=r"give a distributed\.Client"):
        check_workers("xgb", Tree())


def test_the_missing_extra_is_named():
    code = "import sys; sys.modules['distributed'] = None; import ensemblekit.dask"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert 'install ensemblekit with its "dask" extra' in result.stderr
