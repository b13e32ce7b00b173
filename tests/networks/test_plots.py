import itertools

import matplotlib.pyplot as plt
import networkx as nx
import pytest
from matplotlib.colors import to_hex
from network_cases import FAMILIES, tangle, woodland

import bayeseco as be
from bayeseco.plots import style


def test_arcs_show_sign_and_support():
    found = be.AdditiveNetwork(woodland().rename(columns={"moss": r"$\moss$"}), FAMILIES).search()
    support = found.bootstrap(5, seed=1)
    ax = be.plots.network(found, support.assign(undirected=[0.2, 0.4, 0.6, 0.8, 1.0]))
    ax.figure.canvas.draw()
    signs = [style.NEGATIVE if parent == "shade" else style.POSITIVE for parent, _ in found.arcs]
    assert [to_hex(arrow.get_edgecolor()).upper() for arrow in ax.patches] == signs
    assert all(a.get_linewidth() < b.get_linewidth() for a, b in itertools.pairwise(ax.patches))
    assert sum(bar.get_height() for bar in be.plots.arc_counts(support).patches) == 5
    own = plt.subplots()[1]
    assert be.plots.parent_limits(found, ax=own) is own
    assert own.lines[0].get_ydata().tolist() == found.limits["score"].tolist()


@pytest.mark.parametrize("limit", [0, 2])
def test_labels_do_not_overlap_and_arcs_point_down(limit):
    found = be.AdditiveNetwork(tangle(20, 300, 1).add_prefix("variable ")).search(limit)
    ax = be.plots.network(found)
    ax.figure.canvas.draw()
    boxes = {text.get_text(): text.get_bbox_patch().get_window_extent() for text in ax.texts}
    assert len(boxes) == 20 and not any(a.overlaps(b) for a, b in itertools.combinations(boxes.values(), 2))
    assert all(boxes[parent].y0 > boxes[child].y1 for parent, child in found.arcs)


def test_cycles_are_refused():
    with pytest.raises(be.ModelError, match="cycles"):
        be.plots.network(nx.DiGraph([(1, 2), (2, 1)]))
