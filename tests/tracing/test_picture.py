"""What a drawn trace holds, as parsed and as a browser lays it out."""

import json
import os
import re
import shutil
import subprocess
from html import unescape
from pathlib import Path
from xml.etree import ElementTree

import pytest
from decoding.toys import Random
from graphs import Graph, graphs
from hypothesis import given
from hypothesis import strategies as st

import laso
from laso._search.tracing import record
from laso._search.tracing.draw import MOST_STEPS, check_destination, draw, save_traces

MARKUP = '<b a="1">&amp;{}$'
WORDS = ["the", " Zoë", "WWWWWWWW", "a" * 60, MARKUP, "\n", "", "B-NP"]
ELEMENTS = {"svg", "style", "g", "rect", "path", "text", "title"}


def parsed(trace):
    return ElementTree.fromstring(draw([trace]).encode())


def having(root, *kinds):
    return [each for each in root.iter() if set(kinds) <= set(each.get("class", "").split())]


def boxes(root, *kinds):
    """The nodes, without the legend's."""
    return [each for each in having(root, "node", *kinds) if each.find("{*}title") is not None]


def wide_and_long():
    options = {"eos": None, "max_new_tokens": 40, "reference": [3] * 40, "trace": True}
    trace = laso.decode(Random(len(WORDS), seed=0), laso.Beam(10), **options).trace
    return trace.labelled(WORDS.__getitem__, title="Wide words " * 30)


@given(graphs(), st.sampled_from([laso.Beam(2), laso.AStar(), laso.DepthFirst()]))
def test_every_node_is_drawn_or_counted(graph, strategy):
    graph.is_good = lambda state: state != 2
    trace = laso.search(graph, strategy, trace=True).trace
    root = parsed(trace)
    more = re.findall(r"\+(\d+) more", "".join(root.itertext()))
    assert len(boxes(root)) + sum(map(int, more)) == len(trace.nodes)
    assert len(boxes(root, "best")) == len(trace.best)
    assert len(boxes(root, "lost")) == len(having(root, "alarm")) == bool(trace.gold_lost)


def test_a_beam_of_ten_is_drawn_whole():
    trace = wide_and_long()
    assert len(boxes(parsed(trace), "expanded")) == trace.counts["expanded"] > 380


@given(st.text(st.characters(), max_size=30) | st.sampled_from(["</svg>", "]]>", "\0\ud800"]))
def test_any_text_stays_text(text):
    trace = laso.search(Graph({0: [(text, 1)]}, {text}), laso.Greedy(), trace=True).trace
    root = parsed(trace.labelled(lambda action: text, title=text, steps=[text, text]))
    assert {each.tag.partition("}")[2] for each in root.iter()} <= ELEMENTS
    if text.isprintable() and text:
        assert having(root, "title")[0].text == text


def test_a_picture_says_what_it_leaves_out(monkeypatch):
    monkeypatch.setattr(record, "MOST_NODES", 10)
    chain = Graph({state: [(state + 1, 0), (-1, -1)] for state in range(2000)}, {2000})
    trace = laso.search(chain, laso.Greedy(), trace=True).trace
    text = "".join(parsed(trace).itertext())
    assert f"Steps not drawn: {2000 - MOST_STEPS:,}." in text
    assert f"was full: {trace.omitted:,}." in text and trace.omitted == 1996


def test_files_and_notebooks_hold_the_same_picture(tmp_path):
    trace = wide_and_long()
    trace.save(tmp_path / "a.SVG")
    trace.save(str(tmp_path / "a.html"))
    picture = (tmp_path / "a.SVG").read_text("utf-8")
    assert picture in (tmp_path / "a.html").read_text("utf-8") and picture in trace._repr_html_()
    assert not re.search(r"<script|href|src=|url\(|@import", picture)
    save_traces([trace, trace], tmp_path / "two.svg")
    assert len(having(ElementTree.parse(tmp_path / "two.svg").getroot(), "paper")) == 2


def test_bad_destinations(tmp_path):
    for attempt in (wide_and_long().save, check_destination):
        with pytest.raises(ValueError, match=r"\.html or \.svg"):
            attempt(tmp_path / "a.png")
        with pytest.raises(OSError, match="cannot write here"):
            attempt(tmp_path / "missing" / "a.svg")
    assert not list(tmp_path.iterdir())


MEASURE = """<pre id="out"></pre><script>
const box = element => element.getBoundingClientRect(), card = box(document.querySelector("svg"));
const nodes = [...document.querySelectorAll(".node:has(title)")];
const cramped = nodes.filter(node => {
  const [frame, ...texts] = [...node.querySelectorAll("rect, text")].map(box);
  return texts.some(text => text.left < frame.left || text.right > frame.right)
    || (texts.length == 2 && texts[0].right > texts[1].left);
});
const outside = [...document.querySelectorAll("text")].filter(t => box(t).right > card.right);
const labels = [...document.querySelectorAll(".label")].map(label => label.textContent);
out.textContent = JSON.stringify([cramped.length, outside.length, labels]);
</script>"""


def test_in_a_browser_all_text_fits(tmp_path):
    browser = shutil.which("chromium") or pytest.skip("needs chromium")
    page = tmp_path / "trace.html"
    wide_and_long().save(page)
    page.write_text(page.read_text("utf-8").replace("</body>", MEASURE + "</body>"), "utf-8")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking "
    flags += "disable-component-update disable-sync dump-dom"
    flags += " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [browser, *(f"--{flag}" for flag in flags.split())]
    command += [f"--user-data-dir={tmp_path / 'profile'}", page.as_uri()]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=90).stdout
    cramped, outside, labels = json.loads(unescape(re.search('id="out">(.*?)</pre>', dom)[1]))
    assert (cramped, outside) == (0, 0)
    assert MARKUP in labels and len(labels) > 400


def test_the_picture_in_the_docs_is_what_its_example_draws(tmp_path, monkeypatch):
    docs = Path(__file__).parents[2] / "docs"
    example = re.search(r"```python\n(.*?)```", (docs / "traces.md").read_text("utf-8"), re.S)[1]
    monkeypatch.chdir(tmp_path)
    exec(example, {})
    assert Path("trace.svg").read_text("utf-8") == (docs / "images/trace.svg").read_text("utf-8")
