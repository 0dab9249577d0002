"""The user's matplotlib settings and ours leave each other alone."""

import warnings
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from threading import Event

import matplotlib
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from matplotlib.text import Text

from qini import inequality
from qini.render.charts import image


@pytest.fixture
def report(campaign):
    data = {"net_pay": campaign["w"], "band": [["R&D", "top_5%"][arm] for arm in campaign["t"]]}
    return inequality.evaluate(data, value="net_pay", by="band")


def test_a_page_is_the_same_under_any_style(report):
    expected = report.to_html()
    with matplotlib.rc_context({"text.usetex": True, "text.color": "white", "savefig.bbox": "tight"}):
        assert report.to_html() == expected
        assert matplotlib.rcParams["text.usetex"]


@pytest.mark.parametrize("kind", ["lorenz", "groups"])
def test_a_new_figure_needs_no_latex(report, kind):
    with matplotlib.rc_context({"text.usetex": True}):
        figure = report.plot(kind).figure
        figure.savefig(BytesIO())
    pyplot.close(figure)
    assert not any(text.get_usetex() for text in figure.findobj(Text))


@pytest.mark.parametrize("kind", ["lorenz", "groups"])
def test_names_on_the_users_axes_are_not_sent_to_latex(report, kind):
    with matplotlib.rc_context({"text.usetex": True}):
        ax = report.plot(Figure().subplots(), kind=kind)
        names = [text for text in ax.findobj(Text) if "%" in text.get_text()]
    assert {text.get_usetex() for text in names} == {False}
    assert ax.title.get_usetex()


def test_threads_leave_the_settings_as_they_were():
    before = matplotlib.rcParams["svg.fonttype"], list(warnings.filters)
    first_started, second_started, first_ended = Event(), Event(), Event()

    # Unless the second is kept out, it saves the first one's settings, and restores them last.
    def first(ax):
        first_started.set()
        second_started.wait(0.2)

    def second(ax):
        second_started.set()
        first_ended.wait(5)

    with ThreadPoolExecutor(2) as pool:
        earlier = pool.submit(image, [first], "svg")
        earlier.add_done_callback(lambda _: first_ended.set())
        first_started.wait(5)
        pool.submit(image, [second], "svg").result()
    assert (matplotlib.rcParams["svg.fonttype"], warnings.filters) == before
