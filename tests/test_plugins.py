import functools
import sys

import pytest

from certpca import InputError, PluginError, plugins


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry])


@pytest.mark.parametrize("written", ["mine:f", "mine.py:f", "kit.inner:f", "kit/inner.py:f"])
def test_a_module_in_the_current_folder_is_found(tmp_path, written):
    (tmp_path / "kit").mkdir()
    for file in "mine.py", "kit/inner.py":
        (tmp_path / file).write_text("def f():\n    return 7\n")
    plugin = plugins.load(written, "primal")
    assert (plugin.name, plugin.target()) == (written, 7)


def test_an_edit_or_another_folder_gives_the_new_code(tmp_path):
    for folder, number in ("a", 1), ("b", 2), ("b", 3), ("a", 4):
        (tmp_path / folder).mkdir(exist_ok=True)
        (tmp_path / folder / "mine.py").write_text("from helping import f\n")
        (tmp_path / folder / "helping.py").write_text(f"def f():\n    return {number}\n")
        assert plugins.load("mine:f", "primal", tmp_path / folder).target() == number


def test_an_entry_point_is_found_by_its_name(tmp_path):
    (tmp_path / "site/kit-1.0.dist-info").mkdir(parents=True)
    (tmp_path / "site/kit-1.0.dist-info/METADATA").write_text("Name: kit\nVersion: 1.0\n")
    (tmp_path / "site/kit-1.0.dist-info/entry_points.txt").write_text("[certpca.bounds]\nroot = math:sqrt\n")
    sys.path.append(str(tmp_path / "site"))
    assert plugins.is_plugin("root", "bound")
    assert not plugins.is_plugin("root", "primal")
    assert plugins.load("root", "bound").target(9) == 3


def test_an_object_is_named_after_its_definition():
    assert plugins.load(functools.partial(functools.wraps, 1), "primal").name == "functools:wraps"


@pytest.mark.parametrize(
    ("file", "source", "written", "message"),
    [
        ("mine.py", "", "absent:f", "absent is not in .* and is not installed"),
        ("mine.py", "def g(): pass", "mine:f", "mine has no f. It defines g"),
        ("mine.py", "\nimport absent", "mine:f", "at mine.py, line 2: ModuleNotFoundError"),
        ("mine.py", "\n\ndef f(:", "mine:f", "at mine.py, line 3: SyntaxError"),
        ("mine.py", "raise SystemExit(3)", "mine:f", "line 1: SystemExit: 3"),
        ("mine.py", "", "mine:", "written module:name"),
        ("select.py", "def f(): pass", "select:f", "another module is called select"),
    ],
)
def test_what_cannot_be_loaded_is_explained(tmp_path, file, source, written, message):
    (tmp_path / file).write_text(source)
    with pytest.raises(InputError, match=message):
        plugins.load(written, "primal")


def test_an_exception_is_placed_in_the_users_code(tmp_path):
    (tmp_path / "mine.py").write_text("import numpy\ndef f():\n    numpy.linalg.inv([[0]])\n")
    plugin = plugins.load("mine:f", "primal")
    with pytest.raises(PluginError, match=r"mine:f failed at mine\.py, line 3: LinAlgError"), plugin.blamed():
        plugin.target()
