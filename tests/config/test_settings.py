import pytest

from wherenext.config.presets import PRESETS
from wherenext.config.settings import Settings
from wherenext.errors import InputError


def test_what_is_given_lies_over_the_file_and_the_file_over_the_preset(tmp_path):
    config = tmp_path / "settings.toml"
    config.write_text('preset = "blcsrec"\nseed = 3\ntokenizer = "geo-first"\n[llm]\nrank = 8\n')
    settings = Settings.of(config, seed=4, generator=None, llm={"history": 5})
    assert (settings.seed, settings.tokenizer.name, settings.llm.rank, settings.llm.history) == (4, "geo-first", 8, 5)
    assert (settings.generator, settings.llm.prompts) == (PRESETS["blcsrec"]["generator"], "blcsrec")


def test_own_vectors_take_the_place_of_a_presets_encoder():
    settings = Settings.of(preset="pro-geo", encoder={"vectors": "own.npy"})
    assert (settings.encoder.vectors.name, settings.tokenizer.name) == ("own.npy", "pro-geo")


def test_a_section_keeps_its_own_defaults_when_one_key_is_set():
    assert Settings.of(compact={"training": {"batch_size": 8}}).training.epochs == Settings().training.epochs


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"compact": {"widht": 8}}, '"compact.widht": unknown key'),
        ({"encoding": "cp1252"}, 'put it in reading={"encoding"'),
        ({"tokenizer": "pro-gio"}, "pro-geo"),
        ({"preset": "tiger"}, "blcsrec"),
        ({"encoder": {"name": "some/model", "vectors": "own.npy"}}, "only one of them"),
        ({"llm": {"rank": 4}}, "do nothing"),
        ({"generator": "some/model", "compact": {"width": 8}}, "do nothing"),
    ],
)
def test_a_setting_that_would_be_ignored_is_refused(given, message):
    with pytest.raises(InputError, match=message):
        Settings.of(**given)


def test_a_broken_file_is_named(tmp_path):
    (tmp_path / "bad.toml").write_text("seed = ")
    with pytest.raises(InputError, match=r"bad\.toml"):
        Settings.of(tmp_path / "bad.toml")
