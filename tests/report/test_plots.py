import subprocess
import sys
from types import SimpleNamespace
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.transforms import Bbox

from rimjax.report.plots import (
    MAX_ITEMS,
    check_figure_path,
    plot_mixture,
    plot_pairs,
    plot_ranks,
    plot_tree,
    save_figure,
    svg_text,
)

# ((b, c), (a, d)): the order holds a 3-cycle, so that it differs from its inverse.
TREE = SimpleNamespace(order=np.array([1, 2, 0, 3]), lo=np.array([0, 0, 2]), hi=np.array([1, 3, 3]))
NAMES = ["a", "b", "c", "d"]
THETA = np.array([1.5, 0.0, 0.75])


def grow(n, shape):
    rng = np.random.default_rng(n)
    lo, hi = np.zeros((2, n - 1), dtype=int)
    spans = [(0, n - 1)]
    while spans:
        a, b = spans.pop()
        if a < b:
            k = {"chain": a, "balanced": (a + b) // 2, "random": rng.integers(a, b)}[shape]
            lo[k], hi[k] = a, b
            spans += [(a, k), (k + 1, b)]
    return SimpleNamespace(order=rng.permutation(n), lo=lo, hi=hi)


def example(kind, names, title=None):
    n = len(names)
    rng = np.random.default_rng(0)
    if kind == "pairs":
        return plot_pairs(*rng.random((2, n, n)), names, rng.permutation(n), title=title)
    if kind == "ranks":
        return plot_ranks(rng.dirichlet(np.ones(n), n), names, title=title)
    if kind == "mixture":
        trees = [grow(n, shape) for shape in ("chain", "balanced", "random")]
        return plot_mixture(trees, names, rng.random((3, n - 1)), [0.5, 0.3, 0.2], title=title)
    theta, support, chance = rng.random((3, n - 1))
    return plot_tree(
        grow(n, kind), names, theta - 0.2, support=support, unclear=chance < 0.3, title=title
    )


def row_names(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def texts(ax):
    return [text.get_text() for text in ax.texts]


def node_marks(ax):
    """The colour, area and outline of each node's marker, by node."""
    marks = {}
    for group in ax.collections[1:]:
        for (_, y), colour, area in zip(
            group.get_offsets(), group.get_facecolors(), group.get_sizes()
        ):
            corners = len(group.get_paths()[0].vertices)
            marks[int(y)] = SimpleNamespace(colour=colour, area=area, corners=corners)
    return [marks[k] for k in range(len(marks))]


def node_colours(ax):
    return np.array([mark.colour for mark in node_marks(ax)])


def drawn_text(figure):
    """The text and box of all that is really drawn, which leaves out unused ticks."""
    found = []

    class Recorder(RendererAgg):
        def draw_text(self, gc, x, y, s, prop, angle, ismath=False, mtext=None):
            assert not ismath, s
            if mtext is not None:
                found.append((s, Text.get_window_extent(mtext, self)))

    figure.draw(Recorder(*figure.bbox.size.astype(int), figure.dpi))
    return found


def assert_legible(figure):
    words, boxes = zip(*drawn_text(figure))
    for word, box in zip(words, boxes):
        assert figure.bbox.contains(*box.p0) and figure.bbox.contains(*box.p1), word
        assert box.padded(-0.5).count_overlaps(boxes) == 1, word
    assert figure.bbox.padded(1).contains(*figure.get_tightbbox().p1 * figure.dpi)
    used = Bbox.union([*boxes, *(ax.bbox for ax in figure.axes)])
    assert (figure.bbox.size - used.size < 0.7 * figure.dpi).all()


def test_tree_names_run_down_in_leaf_order():
    (ax,) = plot_tree(TREE, NAMES, THETA).axes
    assert row_names(ax) == ["b", "c", "a", "d"]
    assert ax.yaxis_inverted()
    assert {t.get_position()[1]: t.get_text() for t in ax.texts} == {
        0.5: "1.50",
        1.5: "0.00",
        2.5: "0.75",
    }
    assert ax.get_legend() is None


def test_edges_join_each_node_to_its_children():
    (ax,) = plot_tree(TREE, NAMES, THETA).axes
    upper, root, lower = ax.collections[0].get_segments()
    leaves = ax.get_xlim()[1]
    np.testing.assert_allclose(upper, [(leaves, 0), (-1, 0), (-1, 1), (leaves, 1)])
    np.testing.assert_allclose(lower, [(leaves, 2), (-1, 2), (-1, 3), (leaves, 3)])
    np.testing.assert_allclose(root, [(-1, 0.5), (-2, 0.5), (-2, 2.5), (-1, 2.5)])


@pytest.mark.parametrize(
    ("theta", "palette", "positions", "limits"),
    [
        (THETA, "YlGnBu", [1.0, 0.0, 0.5], (0, 1.5)),
        ([1.0, 0.0, -2.0], "RdBu", [0.75, 0.5, 0.0], (-2, 2)),
    ],
)
def test_colours_follow_theta(theta, palette, positions, limits):
    (ax,) = plot_tree(TREE, NAMES, theta, unclear=[False, True, False]).axes
    np.testing.assert_allclose(node_colours(ax), matplotlib.colormaps[palette](positions))
    assert ax.child_axes[0].get_xlim() == limits


def test_support_is_printed_and_sizes_the_nodes():
    (ax,) = plot_tree(TREE, NAMES, THETA, support=[0.5, 1, 0]).axes
    assert texts(ax) == ["1.50 (50%)", "0.00 (100%)", "0.75 (0%)"]
    half, full, none = node_marks(ax)
    assert full.area > half.area > none.area > 0
    assert all("support" in line for line in texts(ax.get_legend()))


def test_unclear_nodes_differ_in_marker_and_line():
    (ax,) = plot_tree(TREE, NAMES, THETA, unclear=[False, False, True]).axes
    first, second, third = node_marks(ax)
    assert first.corners == second.corners != third.corners
    dashed = [dashes is not None for _, dashes in ax.collections[0].get_linestyles()]
    assert dashed == [False, False, True]
    assert texts(ax.get_legend()) == ["θ cannot be told from 0 or from its parent's"]


def test_a_chain_deeper_than_the_stack_names_every_item_with_few_artists():
    n = 1100
    tree, names = grow(n, "chain"), [str(item) for item in range(n)]
    (ax,) = plot_tree(tree, names, np.ones(n - 1)).axes
    assert row_names(ax) == [names[item] for item in tree.order]
    assert len(ax.collections[0].get_segments()) == n - 1
    assert len(ax.get_children()) < 20


def test_mixture_shares_one_scale_and_shows_weights():
    chain = grow(4, "chain")
    figure = plot_mixture([TREE, chain], NAMES, [THETA, 2 * THETA], [0.75, 0.25])
    first, second = figure.axes
    assert first.get_title("left") == "Component 1: weight 0.75"
    assert second.get_title("left") == "Component 2: weight 0.25"
    assert row_names(second) == [NAMES[item] for item in chain.order]
    palette = matplotlib.colormaps["YlGnBu"]
    np.testing.assert_allclose(node_colours(first), palette([0.5, 0.0, 0.25]))
    np.testing.assert_allclose(node_colours(second), palette([1.0, 0.0, 0.5]))


def test_ranks_are_sorted_by_mean_place():
    marginals = np.array([[0.1, 0.2, 0.7], [0.6, 0.3, 0.1], [0.3, 0.5, 0.2]])
    (ax,) = plot_ranks(marginals, NAMES[:3]).axes
    assert row_names(ax) == ["b", "c", "a"]
    np.testing.assert_array_equal(ax.images[0].get_array(), marginals[[1, 2, 0]])
    assert ax.images[0].get_clim() == (0, 0.7)
    assert list(ax.get_xticks()) == [1, 2, 3]
    assert {t.get_position(): t.get_text() for t in ax.texts}[3, 2] == ".70"


def test_a_large_heat_map_says_that_it_names_only_some_rows():
    names = [str(item) for item in range(300)]
    (ax,) = plot_ranks(np.eye(300), names).axes
    assert row_names(ax) == names[::3] == [str(row) for row in ax.get_yticks()]
    assert ax.get_ylabel() == "one item in 3 is named"


def test_pairs_name_the_worst_and_skip_the_unseen():
    fitted = np.array([[0.5, 0.2, 0.4], [0.8, 0.5, 0.7], [0.6, 0.3, 0.5]])
    observed = np.array([[0, 0.1, np.nan], [0.9, 0, 0.4], [np.nan, 0.6, 0]])
    scatter, residuals = plot_pairs(observed, fitted, NAMES[:3], [1, 2, 0]).axes
    np.testing.assert_allclose(scatter.lines[1].get_xydata(), [(0.7, 0.4), (0.8, 0.9)])
    letters = {t.get_text(): t.xy for t in scatter.texts if hasattr(t, "xy")}
    assert letters == {"A": (0.7, 0.4), "B": (0.8, 0.9)}
    listed = ["A", "b ahead of c: \N{MINUS SIGN}0.300", "B", "b ahead of a: +0.100"]
    assert texts(scatter)[-4:] == listed
    assert row_names(residuals) == ["b (1)", "c (2)", "a (3)"]
    (image,) = residuals.images
    expected = [[np.nan, -0.3, 0.1], [0.3, np.nan, np.nan], [-0.1, np.nan, np.nan]]
    np.testing.assert_allclose(image.get_array().filled(np.nan), expected)
    np.testing.assert_allclose(image.get_clim(), (-0.3, 0.3))


@pytest.mark.parametrize("observed", [0.5, np.nan])
def test_pairs_name_nothing_without_a_residual(observed):
    figure = plot_pairs(np.full((4, 4), observed), np.full((4, 4), 0.5), NAMES, TREE.order)
    assert texts(figure.axes[0]) == []


@pytest.mark.parametrize(
    ("kind", "n", "length"),
    [
        *[(kind, n, 0) for kind in ("random", "pairs", "ranks", "mixture") for n in (1, 2)],
        *[(kind, 10, 70) for kind in ("balanced", "pairs", "ranks", "mixture")],
        ("chain", 33, 70),
        *[(kind, 100, 0) for kind in ("random", "pairs")],
    ],
)
def test_text_is_inside_the_figure_and_never_overlaps(kind, n, length):
    names = [f"Wg {item} " + ("Wide name " * 7)[:length] for item in range(n)]
    assert_legible(example(kind, names, title="A title"))


def test_a_long_title_is_wrapped_above_the_tree():
    title = "A title much wider than the tree " * 4
    figure = plot_tree(TREE, NAMES, THETA, title=title)
    assert figure.get_suptitle().split() == title.split()
    box = figure.texts[0].get_window_extent(RendererAgg(1, 1, figure.dpi))
    assert 0 < box.x0 < box.x1 < figure.bbox.x1 < 5 * figure.dpi
    assert figure.axes[0].bbox.y1 < box.y0 < box.y1 < figure.bbox.y1


@pytest.mark.parametrize("kind", ["random", "pairs", "ranks", "mixture"])
def test_names_stay_text(kind):
    figure = example(kind, ["$x$", "_a [red]", r"$\oops$ \$", "a\n\x1b<b>"], title="$t$\x07")
    drawn = "\n".join(word for word, _ in drawn_text(figure))
    for literal in "$x$", "_a [red]", r"$\oops$ \$", r"a\n\x1b<b>", r"$t$\x07":
        assert literal in drawn


def test_an_endless_name_keeps_both_ends():
    (name,) = row_names(plot_ranks([[1]], ["start" + "x" * 5000 + "end"]).axes[0])
    assert name.startswith("start") and name.endswith("end") and len(name) == 80


def test_plots_draw_on_given_axes():
    figure = Figure((9, 4), layout="constrained")
    left, right = (part.subplots() for part in figure.subfigures(1, 2))
    assert plot_tree(TREE, NAMES, THETA, support=[1, 1, 1], title="Tree", ax=left) is figure
    assert plot_ranks(np.eye(4), NAMES, title="Ranks", ax=right) is figure
    assert (left.get_title(), row_names(left)) == ("Tree", ["b", "c", "a", "d"])
    assert (right.get_title(), row_names(right)) == ("Ranks", NAMES)
    assert tuple(figure.get_size_inches()) == (9, 4)
    assert_legible(figure)


def test_plots_leave_pyplot_and_global_settings_alone():
    script = """
import sys, matplotlib
from rimjax.report import plots
before = dict(dict.items(matplotlib.rcParams))
plots.svg_text(plots.plot_ranks([[1]], ["a"]))
assert dict(dict.items(matplotlib.rcParams)) == before
assert "matplotlib.pyplot" not in sys.modules
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: plot_tree(TREE, ["a"] * (MAX_ITEMS + 1), THETA), "1 to 2,000 items, not 2,001"),
        (lambda: plot_ranks([], []), "1 to 2,000 items, not 0"),
        (lambda: plot_tree(TREE, NAMES, [1, 2]), r"theta must have shape \(3,\)"),
        (lambda: plot_tree(TREE, NAMES, [1, np.nan, 2]), "theta must be finite"),
        (lambda: plot_tree(TREE, NAMES, THETA, support=[50, 90, 100]), "support must lie between"),
        (lambda: plot_tree(TREE, NAMES, THETA, unclear=[True]), "unclear must have shape"),
        (
            lambda: plot_tree(SimpleNamespace(**vars(TREE) | {"hi": [3, 3, 3]}), NAMES, THETA),
            "do not describe a tree",
        ),
        (lambda: plot_pairs(np.eye(4), np.eye(4), NAMES, [0, 1, 1, 2]), "order must list each"),
        (lambda: plot_mixture([TREE], NAMES, [THETA], [0.5, 0.5]), "weights must have shape"),
        (lambda: plot_mixture([], NAMES, [], []), "at least one tree"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.fixture
def figure():
    return plot_tree(TREE, ["a", "<b>--&", "c", "d"], THETA)


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("a.png", b"\x89PNG"),
        ("a.b.PDF", b"%PDF"),
        ("a.svg", b"<?xml"),
        ("a.eps", b"%!PS"),
        ("a.jpg", b"\xff\xd8"),
        ("a.tif", b"II*"),
        ("a.webp", b"RIFF"),
    ],
)
def test_the_suffix_picks_the_format(figure, tmp_path, name, start):
    save_figure(figure, tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(start)
    assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize("name", ["tree", "tree.docx", "tree."])
def test_an_unknown_suffix_is_refused(figure, tmp_path, name):
    with pytest.raises(ValueError, match=r"\.png, \.pdf"):
        check_figure_path(tmp_path / name)
    with pytest.raises(ValueError, match=name):
        save_figure(figure, tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_a_path_that_cannot_be_a_file_is_refused_early(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        check_figure_path(tmp_path / "absent" / "tree.png")
    (tmp_path / "folder.png").mkdir()
    with pytest.raises(IsADirectoryError):
        check_figure_path(tmp_path / "folder.png")


def test_a_failed_save_leaves_the_earlier_file_whole(figure, tmp_path):
    path = tmp_path / "tree.svg"
    path.write_text("earlier")
    figure.text(0, 0, r"$\oops$")  # fails while drawing, once the file is open
    with pytest.raises(ValueError, match="oops"):
        save_figure(figure, path)
    assert path.read_text() == "earlier"
    assert list(tmp_path.iterdir()) == [path]


def test_svg_text_is_one_element_of_the_figures_size(figure):
    text = svg_text(figure)
    root = ElementTree.fromstring(text)
    assert text.startswith("<svg")
    assert float(root.get("width").removesuffix("pt")) == pytest.approx(72 * figure.get_figwidth())
    assert "<!-- 1.50 -->" in text and "<b>" not in text
