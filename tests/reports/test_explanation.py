from dataclasses import replace
from xml.etree import ElementTree

from pipeline.model.explanation import Evidence, Explanation, Stack
from pipeline.reports import explanation, flame
from tests.runs import CELL

HOSTILE = '<script>"&|\x1b[2J\udcff*b*'
NOTHING = Explanation(CELL, "base", "new", outcome="same, qps +0.1%")
FOUND = replace(
    NOTHING,
    candidate=HOSTILE,
    evidence=(Evidence("function", HOSTILE, "1 us", "3 us", HOSTILE),),
    stacks=(Stack(("main", HOSTILE), 1, 3), Stack(("main", "gone"), 2, 0), Stack(("main",), 5, 5)),
)


def test_an_empty_or_unmeasured_list_says_that_nothing_stands_out():
    commits = replace(NOTHING, evidence=(Evidence("commit", "abc", text="Tidy"),))
    for render in (explanation.text, explanation.markdown):
        assert "Nothing stands out" in " ".join(render([NOTHING]).split())
        assert "Nothing stands out" in " ".join(render([commits]).split())
        assert "Nothing" not in render([FOUND])


def test_names_stay_text_and_long_lists_are_cut_with_a_word():
    many = [Evidence("variable", f"v{n}", "a" * 90, "b") for n in range(14)]
    long = replace(FOUND, evidence=(*FOUND.evidence, *many))
    text, markdown = explanation.text([long]), explanation.markdown([long])
    assert max(map(len, text.splitlines())) <= 80
    assert "\x1b" not in text
    assert "8 more variables" in text
    assert "<script>" not in markdown
    assert {row.replace("\\|", "").count("|") for row in markdown.splitlines()} == {0, 6}


def test_the_flame_graph_is_plain_svg_whose_changes_carry_a_sign():
    drawn = ElementTree.fromstring(flame.svg(FOUND))
    elements = list(drawn.iter())
    assert {e.tag.partition("}")[2] for e in elements} == {"svg", "g", "rect", "text", "title"}
    assert not any("id" in e.attrib for e in elements)
    labels = [e.text for e in elements if e.tag.endswith("text")]
    assert "gone -2.00 us" in labels
    assert any(label.startswith("<script>") and label.endswith("+2.00 us") for label in labels)
    assert flame.svg(NOTHING) == ""


def test_a_huge_profile_gives_a_graph_of_bounded_size():
    stacks = tuple(Stack((f"f{n}" * 200,) * 300, 1, 2) for n in range(300))
    assert len(flame.svg(replace(NOTHING, stacks=stacks))) < 1_200_000
