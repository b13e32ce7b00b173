import contextlib

import joblib
import numpy as np
import pandas as pd
import pytest
from network_cases import FAMILIES, woodland

import bayeseco as be
from bayeseco.networks import bootstrap


@pytest.fixture(scope="module")
def found():
    return be.AdditiveNetwork(woodland(60), FAMILIES).search(2)


@pytest.fixture(scope="module")
def support(found):
    return found.bootstrap(30, seed=1, workers=1)


def same(one, other):
    return one.equals(other) and one.attrs == other.attrs


def test_support_adds_up(found, support):
    assert list(zip(support["parent"], support["child"], strict=True)) == list(found.arcs)
    counts, others = support.attrs["arc_counts"], support.attrs["other_arcs"]
    assert sum(counts.values()) == 30 and (support["directed"] <= support["undirected"]).all()
    mean_arcs = sum(arcs * times for arcs, times in counts.items()) / 30
    assert support["directed"].sum() + sum(arc[2] for arc in others) == pytest.approx(mean_arcs)
    assert not same(support, found.bootstrap(30, seed=2))


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_workers_do_not_change_the_result(found, support, backend):
    with joblib.parallel_config(backend):
        assert same(found.bootstrap(30, seed=1, workers=2), support)


def test_a_dask_cluster_gives_the_same_result(found, support):
    distributed = pytest.importorskip("distributed")
    local = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **local) as cluster,
        distributed.Client(cluster) as client,
        joblib.parallel_config("dask"),
    ):
        assert same(found.bootstrap(30, seed=1), support)
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > 0


@pytest.mark.parametrize("exact", [True, False])
def test_equivalent_directions_share_their_support(exact):
    arc = (
        be.AdditiveNetwork(woodland()[["rain", "moss"]]).search(1, exact=exact).bootstrap(200, seed=1).iloc[0]
    )
    assert arc["undirected"] == 1 and arc["directed"] == pytest.approx(0.5, abs=0.11)


@pytest.mark.parametrize("retain", [[], [("rare", "moss"), ("nest", "rare")]])
def test_constant_replicates_are_counted(retain):
    frame = woodland(60).assign(rare=lambda d: d.shade == d.shade.max())
    found = be.AdditiveNetwork(frame[["moss", "nest", "rare"]], retain=retain).search(2)
    with pytest.warns(be.DataWarning, match="constant in some: 'rare'"):
        support = found.bootstrap(60, seed=1)
    assert sum(support.attrs["arc_counts"].values()) == 60 and 15 < support.attrs["constant"]["rare"] < 45
    assert all(support.set_index(["parent", "child"]).loc[arc, "directed"] == 1 for arc in retain)


def test_prune():
    network = be.AdditiveNetwork(woodland(1000), FAMILIES, retain=[("nest", "eggs")])
    found = network.search(2)
    support = pd.DataFrame(found.arcs, columns=["parent", "child"])
    support = support.assign(directed=[0.9, 0.3, 0.2, 0.1, 0.0], undirected=[1.0, 0.8, 0.5, 0.1, 0.0])
    assert found.arcs[4] == ("nest", "eggs")
    assert found.prune(support).arcs == (*found.arcs[:2], found.arcs[4])
    pruned = found.prune(support, directed=True)
    assert pruned.arcs == found.prune(support, 0.85).arcs == (found.arcs[0], found.arcs[4])
    assert pruned.score == pytest.approx(
        sum(network.local_score(node, pruned.graph.pred[node]) for node in pruned.graph)
    )
    for bad in [(support[1:],), (support, 50), (0.5,)]:
        with pytest.raises(be.ModelError):
            found.prune(*bad)


def test_a_network_without_arcs():
    found = be.AdditiveNetwork(woodland()[["rain", "shade"]]).search()
    pruned = found.prune(found.bootstrap(5, seed=1))
    assert pruned.arcs == () and list(pruned.graph) == ["rain", "shade"]


@pytest.mark.parametrize("seed", [1, None])
def test_an_interrupted_run_resumes(found, support, tmp_path, monkeypatch, seed):
    def interrupt(completed):
        if completed >= 12:
            raise KeyboardInterrupt

    path = tmp_path / "run"
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(bootstrap, "progress_bar", lambda *_: contextlib.nullcontext(interrupt))
        found.bootstrap(30, seed=1, workers=1, checkpoint=path)
    calls, replicate = [], bootstrap.Experiment.replicate
    monkeypatch.setattr(bootstrap.Experiment, "replicate", lambda *args: calls.append(1) or replicate(*args))
    assert same(found.bootstrap(30, seed=seed, checkpoint=path), support) and len(calls) == 18
    assert same(found.bootstrap(7, seed=seed, checkpoint=path), found.bootstrap(7, seed=1))


def test_other_files_are_refused_and_left_alone(found, tmp_path):
    path = tmp_path / "run.npz"
    found.bootstrap(3, seed=1, checkpoint=path)
    whole = path.read_bytes()
    with pytest.raises(be.DataError, match="seed=1"):
        found.bootstrap(3, seed=2, checkpoint=path)
    with pytest.raises(be.DataError, match="other data"):
        be.AdditiveNetwork(woodland(61), FAMILIES).search(2).bootstrap(3, seed=1, checkpoint=path)
    for content in [b"", whole[:-40], b"site,count\n"]:
        path.write_bytes(content)
        with pytest.raises(be.DataError, match="damaged"):
            found.bootstrap(3, seed=1, checkpoint=path)
        assert path.read_bytes() == content
    for version, message in [(2, "format 2"), (np.array(1, object), "damaged")]:
        np.savez(path, bayeseco_checkpoint=version)
        with pytest.raises(be.DataError, match=message):
            found.bootstrap(3, seed=1, checkpoint=path)


def test_a_full_disk_leaves_the_earlier_checkpoint(found, tmp_path, monkeypatch):
    def full(stream, **_):
        stream.write(b"half")
        raise OSError(28, "No space left on device")

    path = tmp_path / "run"
    found.bootstrap(3, seed=1, checkpoint=path)
    before = path.read_bytes()
    monkeypatch.setattr(np, "savez", full)
    with pytest.raises(be.DataError, match="No space"):
        found.bootstrap(6, seed=1, checkpoint=path)
    assert path.read_bytes() == before and list(tmp_path.iterdir()) == [path]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::bayeseco.DataWarning")
def test_ex5_support(shared):
    data = be.read_table(shared("data/ex5data.RData")).drop(columns=["b1", "group"])
    found = be.AdditiveNetwork(data).search(3)
    support = found.bootstrap(1000, seed=1)
    assert len(found.prune(support).arcs) == 25 and 16 <= len(found.prune(support, directed=True).arcs) <= 20
