import itertools
import tracemalloc

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from network_cases import FAMILIES, TRUE_ARCS, skeleton, tangle, woodland

import bayeseco as be
from bayeseco.networks import search
from bayeseco.networks.scores import LocalScores


def brute_force(network, names, limits, ban, retain):
    """Every network follows some order of the nodes, so try all orders and all parent sets."""
    options = {
        child: [
            (set(parents), network.local_score(child, parents))
            for size in range(limits[child] + 1)
            for parents in itertools.combinations([name for name in names if name != child], size)
            if not any((parent, child) in ban for parent in parents)
            and all(parent in parents for parent, its_child in retain if its_child == child)
        ]
        for child in names
    }
    return max(
        sum(
            max(
                (score for parents, score in options[child] if parents <= set(order[:place])), default=-np.inf
            )
            for place, child in enumerate(order)
        )
        for order in itertools.permutations(names)
    )


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(0, 10**6), st.integers(2, 6), st.booleans())
def test_searches_agree_with_brute_force(seed, nodes, exact):
    rng, frame = np.random.default_rng(seed), tangle(nodes, 120, seed)
    names = list(frame)
    pairs = [tuple(pair) for pair in rng.permutation(list(itertools.permutations(names, 2))).tolist()]
    retain, ban = pairs[: seed % 2], pairs[1:4]
    limits = {name: int(rng.integers(len(retain), 4)) for name in names}
    network = be.AdditiveNetwork(frame, ban=ban, retain=retain)
    found = network.search(limits, exact=exact)
    assert found.score == pytest.approx(brute_force(network, names, limits, ban, retain), abs=1e-4)
    assert nx.is_directed_acyclic_graph(found.graph)
    assert set(retain) <= set(found.arcs) and not set(ban) & set(found.arcs)
    assert all(found.graph.in_degree(name) <= limits[name] for name in names)


@pytest.mark.parametrize("exact", [True, False])
def test_ex5_optima(shared, reference, exact):
    data = be.read_table(shared("data/ex5data.RData")).drop(columns="group")
    networks = {
        (): be.AdditiveNetwork(data, ban=[("b1", "b2"), ("b2", "b1")]),
        ("b1",): be.AdditiveNetwork(data.drop(columns="b1")),
    }
    for case in reference("networks"):
        network = networks[tuple(case["dropped"])]
        if case["max_parents"] == 1:
            found = network.search(1, exact=exact)
        else:
            with pytest.warns(be.DataWarning, match="g2 = g3 - g4"):
                found = network.search(case["max_parents"], exact=exact)
        assert found.score == pytest.approx(case["score"], abs=1e-3)
        assert skeleton(found.arcs) == skeleton(arc.split(">") for arc in case["arcs"].split())


def test_limit_rises_until_the_score_stops_and_nothing_is_scored_twice(monkeypatch):
    sizes, score = [], LocalScores.score
    monkeypatch.setattr(LocalScores, "score", lambda *args: sizes.append(len(args[2])) or score(*args))
    found = be.AdditiveNetwork(woodland(1000), FAMILIES).search()
    assert set(found.arcs) == TRUE_ARCS and found.max_parents == 2 and "Proven best" in repr(found)
    assert found.limits.index.tolist() == [1, 2, 3] and found.limits["score"].diff().iloc[-1] == 0
    assert sum(sizes) == 5 * (1 + 4 + 6 + 4) + 5 * 3  # Each set once, and each limit's own total.


def test_many_candidates_and_nodes_beyond_one_table():
    network = be.AdditiveNetwork(tangle(20, 20_000, 4, binary=0))
    exact, heuristic = network.search(3), network.search(3, exact=False)
    assert max(sum(map(len, found.sets)) for found in network._scores.candidates) > 128
    assert exact.score == pytest.approx(heuristic.score, abs=1e-4)


def test_large_networks_are_heuristic_and_say_so():
    frame = tangle(28, 200, 1, binary=0)
    found = be.AdditiveNetwork(frame).search(2, seed=3)
    assert not found.exact and "not proven best" in repr(found)
    assert found.arcs == be.AdditiveNetwork(frame).search(2, seed=3).arcs


def test_column_order_does_not_break_ties():
    frame = tangle(7, 200, 2, binary=0)
    found = [
        set(be.AdditiveNetwork(frame.sample(frac=1, axis=1, random_state=k)).search(1).arcs) for k in range(5)
    ]
    assert found[0] and all(arcs == found[0] for arcs in found)


def test_exact_relations_are_left_out_and_told():
    frame = woodland().assign(total=lambda d: 2 * d.shade + d.moss + 5, empty=lambda d: 1 - d.nest)
    network = be.AdditiveNetwork(frame, FAMILIES)
    with pytest.warns(be.DataWarning, match="determine their child"):
        found = network.search(3)
    assert set(found.relations) == {"shade = 0.5 total - 0.5 moss - 2.5", "nest = 1 - empty"}
    assert np.isfinite(found.score) and network.local_score("total", ["shade", "moss", "rain"]) == -np.inf
    with pytest.raises(be.ModelError, match="total = 2 shade \\+ moss \\+ 5"):
        be.AdditiveNetwork(frame, retain=[("shade", "total"), ("moss", "total")])


@pytest.mark.parametrize(
    ("nodes", "options", "message"),
    [(60, {"max_parents": 10}, "parent sets"), (40, {"max_parents": 1, "exact": True}, "exact=False")]
    + [(40, {"max_parents": [7] + [0] * 39}, "GB of memory")],
)
def test_large_requests_are_refused_before_allocating(nodes, options, message):
    network = be.AdditiveNetwork(tangle(nodes, 50, 1))
    tracemalloc.start()
    with pytest.raises(be.ModelError, match=message):
        network.search(**options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1e6


def test_too_many_nodes():
    with pytest.raises(be.ModelError, match="limit is 200"):
        be.AdditiveNetwork(pd.DataFrame(np.random.default_rng(1).random((10, 201))))


def test_a_rising_limit_stops_at_the_size_limit_and_says_so(monkeypatch):
    monkeypatch.setattr(search, "MOST_PARENT_SETS", 30)
    with pytest.warns(be.BayesecoWarning, match="max_parents=2 was not tried"):
        assert be.AdditiveNetwork(woodland()).search().max_parents == 1
