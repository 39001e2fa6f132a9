import pytest
from data.samples import save

from wherenext.data import batch
from wherenext.data.request import Request
from wherenext.errors import InputError


def requests_in(folder, content):
    return list(batch.read_requests(save(folder / "requests.jsonl", content)))


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r", "\n  \n\n"])
def test_marks_line_ends_and_blank_lines_change_nothing(tmp_path, end):
    lines = ['\ufeff{"user": "007"}', '{"query": "a\u2028b", "k": 3}']
    assert requests_in(tmp_path, end.join(lines)) == [Request(user="007"), Request(query="a\u2028b", k=3)]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (b'{"user": ', "Invalid JSON"),
        (b'{"usr": "a"}', '"usr": unknown key'),
        (b'{"k": 1000000}', '"k"'),
        (b'{"query": "caf\xe9"}', "not UTF-8"),
        (b"x" * 350, "longer than the limit"),
    ],
)
def test_a_bad_line_spoils_only_itself(tmp_path, monkeypatch, line, message):
    monkeypatch.setattr(batch, "LONGEST_LINE", 100)
    first, bad, last = requests_in(tmp_path, b'{"k": 1}\n' + line + b'\n{"k": 2}\n')
    assert (first.k, last.k) == (1, 2)
    assert str(bad).startswith("line 2: ")
    assert message in str(bad)


def test_a_json_array_is_refused_as_a_whole(tmp_path):
    with pytest.raises(InputError, match="one request a line"):
        requests_in(tmp_path, '[\n  {"k": 1}\n]')


@pytest.mark.parametrize(("name", "content"), [("in.csv", "user\n7\n"), ("in.txt", '"user";k\r\n7;3\r\n')])
def test_a_table_is_refused_as_a_whole(tmp_path, name, content):
    with pytest.raises(InputError, match="JSON Lines"):
        list(batch.read_requests(save(tmp_path / name, content)))


def test_a_lone_bad_line_is_not_taken_for_a_table(tmp_path):
    (bad,) = requests_in(tmp_path, "not, json\n")
    assert "Invalid JSON" in str(bad)
