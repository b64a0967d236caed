from hypothesis import given, settings
from hypothesis import strategies as st

from checkfarm_core.geometry import Rect
from checkfarm_core.screens.reach import present, touch_point
from tests.screens.support import (
    WHOLE,
    button,
    keyboard,
    labelled,
    navbar,
    node,
    screen,
    table,
    text,
)


def scrolling(*children):
    return node("ScrollView", WHOLE, None, *children)


def point(read, label, **options):
    return touch_point(read, labelled(read, label), **options)


def test_an_open_control_is_touched_at_its_centre():
    assert point(screen(button("Save")), "Save") == (70, 220)


def test_a_floating_bar_covers_a_row_with_its_hidden_backdrop_too():
    backdrop = node("Other", (20, 700, 360, 90), visible=False)
    read = screen(scrolling(button("Row", 680, width=360)), backdrop, button("home", 715))
    assert point(read, "Row") == (200, 690)


def test_what_is_under_a_bar_a_footer_or_the_keyboard_has_no_point():
    rows = scrolling(button("Top", 52), button("Low", 472), button("Lower", 600))
    read = screen(navbar("Title"), rows, button("Footer", 470, width=360, height=46), keyboard())
    assert [point(read, label) for label in ("Top", "Low", "Lower")] == [None] * 3
    assert point(read, "Footer") == (200, 493)


def test_a_cell_is_touched_beside_its_own_controls():
    row = node("Cell", (0, 100, 400, 50), "Milk", node("Button", (150, 100, 100, 50), "Delete"))
    x, _ = point(screen(node("Table", WHOLE, None, row)), "Milk")
    assert not 150 <= x <= 250


def test_a_row_wide_toggle_is_touched_on_its_knob():
    read = screen(node("Switch", (0, 100, 400, 44), "Sound"))
    assert point(read, "Sound").x > 349
    assert point(read, "Sound", right_to_left=True).x < 51


def test_nothing_behind_an_alert_is_present():
    read = screen(button("Behind"), node("Alert", (50, 300, 300, 150), "Sure?", button("Yes", 400)))
    assert point(read, "Behind") is None
    assert "Behind" not in [e.label for e in present(read, read.elements)]


def test_a_row_that_scrolling_would_show_is_present_and_a_hidden_one_is_not():
    rows = table(*"ABCDEFGHIJKLMNOP")
    rows["children"][0]["children"].append(node("Button", (0, 100, 9, 9), "chevron", visible=False))
    read = screen(rows)
    labels = [e.label for e in present(read, read.elements)]
    assert "P" in labels
    assert "chevron" not in labels


def test_a_list_behind_a_cover_is_not_present():
    rows = node("Table", WHOLE, None, text("Far", 2000, visible=False), visible=False)
    read = screen(rows, text("Cover"))
    assert [e.label for e in present(read, read.elements) if e.label] == ["Cover"]


frames = st.tuples(*[st.integers(0, 350), st.integers(0, 700)] + [st.integers(12, 200)] * 2)


@settings(max_examples=300)
@given(frames, st.lists(frames, max_size=5))
def test_a_point_is_on_its_control_and_on_no_cover(target, covers):
    read = screen(
        scrolling(node("Button", target, "Target")),
        *(node("Button", cover, f"Cover {i}") for i, cover in enumerate(covers)),
    )
    if touched := point(read, "Target"):
        assert Rect(*target).holds(touched)
        assert not any(Rect(*cover).holds(touched) for cover in covers)
    else:
        assert any(Rect(*cover).clip(Rect(*target)) for cover in covers)
