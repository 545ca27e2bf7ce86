import errno
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from itemgraph import ItemgraphError
from itemgraph.common.output import check_file, new_file, new_files
from itemgraph.common.tables import guard, unguard


def write(folder, **texts):
    with new_files(folder) as drafts:
        for name, text in texts.items():
            (drafts / name).write_text(text)


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir() if path.name != ".itemgraph-digests"}


def test_only_our_own_unedited_files_are_replaced(tmp_path):
    (tmp_path / "notes").write_text("mine")
    write(tmp_path, report="first")
    write(tmp_path, report="second")
    with pytest.raises(ItemgraphError, match="not written by itemgraph"):
        write(tmp_path, report="third", notes="ours")
    assert contents(tmp_path) == {"notes": "mine", "report": "second"}
    (tmp_path / "report").write_text("edited")
    with pytest.raises(ItemgraphError, match="has been edited"):
        write(tmp_path, report="third")


def test_an_input_is_not_replaced_under_another_name(tmp_path):
    (tmp_path / "log.csv").write_text("clicks")
    (tmp_path / "link.csv").symlink_to("log.csv")
    with (
        pytest.raises(ItemgraphError, match="is an input"),
        new_file(tmp_path / "link.csv", [tmp_path / "log.csv"]),
    ):
        pass


def test_an_input_that_is_named_from_the_home_folder_is_not_replaced(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    (tmp_path / "titles.csv").write_text("titles")
    with pytest.raises(ItemgraphError, match="is an input"):
        check_file(tmp_path / "titles.csv", ["~/titles.csv"])


def test_a_folder_that_cannot_be_written_is_named_without_its_person(tmp_path, monkeypatch):
    (tmp_path / "user=ann").mkdir()
    monkeypatch.setattr("os.access", lambda path, mode: False)
    with pytest.raises(ItemgraphError, match=r"No permission to write in .*user=<hidden>"):
        check_file(tmp_path / "user=ann" / "lists.csv")


def test_a_full_disk_leaves_the_earlier_output(tmp_path):
    write(tmp_path, report="first")
    with pytest.raises(ItemgraphError, match="No space left"), new_files(tmp_path) as drafts:
        (drafts / "report").write_text("sec")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert contents(tmp_path) == {"report": "first"}


def test_runs_at_once_do_not_mix_their_files(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda run: write(tmp_path, a=str(run), b=str(run), c=str(run)), range(24)))
    assert len(contents(tmp_path)) == 3 and len(set(contents(tmp_path).values())) == 1


def test_lock_files_do_not_pile_up(tmp_path, monkeypatch):
    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "temporary"))
    for folder in "abc":
        write(tmp_path / folder, report="text")
    assert len(list((tmp_path / "temporary").iterdir())) <= 1


@given(st.lists(st.text("'=+-@\t\r a1.", max_size=4), min_size=20))
def test_guarded_text_cannot_run_and_comes_back(cells):
    guarded = guard(pa.array(cells))
    assert unguard(guarded).to_pylist() == cells
    for cell in guarded.to_pylist():
        if cell.lstrip(" ").startswith(tuple("=+-@\t\r")):
            assert cell == cell.strip() and abs(float(cell)) >= 0


def test_a_killed_runs_drafts_are_cleared_and_a_running_ones_are_not(tmp_path):
    (killed := tmp_path / ".itemgraph-draft-killed").mkdir()
    (killed / "half.csv").write_text("a,")
    with new_file(tmp_path / "slow.csv") as slow:
        slow.write_text("slow")
        with new_file(tmp_path / "quick.csv") as quick:
            quick.write_text("quick")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["quick.csv", "slow.csv"]
