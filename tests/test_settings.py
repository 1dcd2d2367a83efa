import pytest

from pipeline.errors import BadInput
from pipeline.settings import load

PASSWORD = "hunter2-secret"
URL = f"postgresql://sis:{PASSWORD}@127.0.0.1/sis"


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def file(tmp_path):
    def write(text, encoding="utf-8"):
        path = tmp_path / "etc" / "settings.yaml"
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, encoding)
        return path

    return write


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("topn=5", 'Did you mean "top_n"'),
        ("models.eas.keep=5", 'Did you mean "ease"'),
        ("models.when.walks.lenght=5", 'Did you mean "length"'),
        ("models.ease.tune.regularization=[1, 2]", 'Did you mean "regularisation"'),
        ("models.when.metapaths.courses=[SKS]", 'Did you mean "course"'),
        ("blocked.courses=[A]", "'course'"),
        ("top_n=0", "top_n"),
        ("top_n=ten", "top_n"),
        ("top_n", "NAME=VALUE"),
        ("models.fkgcf.alpha=nan", "models.fkgcf.alpha"),
        ("models.fkgcf.tune.alpha=[2]", "alpha"),
        ("blocked.course=[A", "not valid YAML"),
        ("models.when.metapaths.course=[SXS]", "no node type X"),
        ("models.when.metapaths.course=[SCS]", "steps from S to C"),
        ("models.when.metapaths.course=[SKU]", "SKUKS"),
        ("models.when.metapaths.course=[SKS_3]", "only steps to a major"),
        ("models.when.metapaths.major=[SMS_4]", "is not a metapath"),
        ("models.when.metapaths.major=[S]", "is not a metapath"),
    ],
)
def test_a_bad_setting_is_named(change, message):
    with pytest.raises(BadInput, match=message):
        load(changes=[change])


def test_later_wins(file, monkeypatch, tmp_path):
    path = file("top_n: 3\nseed: 4\nworkers: 1\nsource: a\nmodels: {ease: {keep: 7}}")
    assert load(path).source == str(tmp_path / "etc" / "a")
    monkeypatch.setenv("NEXTTERM_SOURCE", "b")
    settings = load(path, ["top_n=5", "top_n=6", "workers=2", "models.ease.regularisation=9"], workers=3)
    assert (settings.top_n, settings.seed, settings.workers, settings.source) == (
        6,
        4,
        3,
        str(tmp_path / "b"),
    )
    ease = settings.models.ease
    assert (ease.keep, ease.regularisation, ease.tune) == (7, 9, {})


def test_ids_stay_as_typed(file):
    ids = ["007", "7", "NA", "1e3", "NO", "1.10", "2026-09-01", "12:30"]
    text = f"[{', '.join(ids)}]"
    for settings in (
        load(file(f"term: 007\nblocked:\n  course: {text}")),
        load(None, ["term=007", f"blocked.course={text}"]),
    ):
        assert (settings.term, settings.blocked) == ("007", {"course": ids})


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_a_windows_editor(file, encoding):
    assert load(file("term: été\r\neconomic_bands: yes\r\n", encoding)).term == "été"


@pytest.mark.parametrize(
    "text", ["", "# nothing yet\n", "models:\n  # ease: {keep: 5}\n", "blocked:\n  course:\n"]
)
def test_a_file_or_section_with_all_its_lines_commented_out_gives_the_defaults(file, text):
    settings = load(file(text))
    assert settings.models == load().models
    assert not settings.blocked.get("course")


def test_a_setting_given_twice_in_a_file_is_refused(file):
    with pytest.raises(BadInput, match="blocked"):
        load(file("blocked: {course: [A]}\ntop_n: 5\nblocked: {major: [M]}\n"))


def test_variables(file, monkeypatch):
    path = file("term: ${COMING}\ntop_n: ${LENGTH}")
    monkeypatch.setenv("COMING", "007 # a: b")
    monkeypatch.delenv("LENGTH", raising=False)
    with pytest.raises(BadInput, match=r"\$\{LENGTH\}, which is not set"):
        load(path)
    monkeypatch.setenv("LENGTH", "4")
    assert (load(path).term, load(path).top_n) == ("007 # a: b", 4)


@pytest.mark.parametrize(
    "text",
    [
        f"source: [{URL}]",
        f"sorce: {URL}",
        f'source: "{URL}',
        f"source: {URL}: x",
        URL,
        f"top_n: {URL}",
        f"{URL}: 1",
    ],
)
def test_no_password_is_in_an_error_about_a_file(file, text):
    with pytest.raises(BadInput) as error:
        load(file(text))
    assert PASSWORD not in str(error.value)


@pytest.mark.parametrize("change", [URL, f"{URL}?sslmode=require", f"workers={URL}", f"publish.sq={URL}"])
def test_no_password_is_in_an_error_about_an_option(change):
    with pytest.raises(BadInput) as error:
        load(changes=[change])
    assert PASSWORD not in str(error.value)


def test_no_password_is_logged():
    settings = load(changes=[f"{name}={URL}" for name in ("source", "publish.sql", "mlflow.tracking_uri")])
    assert PASSWORD not in str(settings.loggable())


NESTED_ALIASES = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{level + 1}: &a{level + 1} [{', '.join([f'*a{level}'] * 9)}]\n" for level in range(9)
)


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        (NESTED_ALIASES, "more than 200,000 values"),
        ("blocked: &own {course: [*own]}", "deeper than 30 levels"),
        ("blocked: " + "[" * 50 + "]" * 50, "deeper than 30 levels"),
        ("blocked: " + "[" * 5000, "deeper than 30 levels"),
        ("# " + "x" * 1_000_000, "limit of 1,000,000 bytes"),
    ],
    ids=["aliases", "a cycle", "deep", "deeper than the stack", "large"],
)
def test_settings_past_a_limit_are_refused(tmp_path, text, limit):
    (tmp_path / "huge.yaml").write_text(text)
    with pytest.raises(BadInput, match=limit):
        load(tmp_path / "huge.yaml")


def test_a_named_work_folders_settings_hold_beside_another_source(tmp_path):
    (tmp_path / "nextterm.yaml").write_text("source: old\ntop_n: 4\n")
    settings = load(workdir=str(tmp_path), source=str(tmp_path / "new"))
    assert (settings.source, settings.top_n) == (str(tmp_path / "new"), 4)
