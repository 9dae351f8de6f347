"""The layers of docs/architecture.md: each folder depends only on those before it."""

import re
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SOURCE = ROOT / "cpp/src"
ARCHITECTURE = ROOT / "docs/architecture.md"
PACKAGE = ROOT / "python/orthofit"

TOPICS = [
    "least_squares",
    "regression",
    "total_least_squares",
    "recursive",
    "low_rank",
    "geometry",
    "separable",
    "exponentials",
    "structured",
    "sparse",
    "systems",
]
SHARED = ["kernels", "base", "linalg", "optim"]
SUBFOLDERS = {
    "exponentials": ["discrete", "continuous"],
    "structured": ["layout", "inner", "search"],
}
LAYERS = SHARED + [
    layer
    for topic in TOPICS
    for layer in (*(f"{topic}/{folder}" for folder in SUBFOLDERS.get(topic, ())), topic)
]

# The public headers that hold a part of a topic.
TOPIC_OF_PART = {
    "lstsq": "least_squares",
    "projections": "least_squares",
    "regularised": "least_squares",
    "spline": "regression",
    "kernel_regression": "regression",
    "kernel_pca": "low_rank",
    "streams": "recursive",
}


def layer_of(header):
    """None for the public headers that every layer may use, such as the views."""
    path = Path(header)
    if path.parts[0] != "orthofit":
        return path.parent.as_posix()
    if path.stem == "structure":
        return "structured/layout"
    topic = TOPIC_OF_PART.get(path.stem, path.stem)
    if topic == "structured":
        return "structured/search"  # which reads the options of slra
    if topic == "exponentials":
        return "exponentials/discrete"  # likewise
    return topic if topic in TOPICS else None


def test_every_folder_is_a_layer():
    folders = {path.parent.relative_to(SOURCE).as_posix() for path in SOURCE.rglob("*.?pp")}
    assert folders == set(LAYERS)


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_includes_only_from_earlier_ones(layer):
    allowed = [None, *LAYERS[: LAYERS.index(layer) + 1]]
    from_later = [
        (path.name, header)
        for path in (SOURCE / layer).glob("*.?pp")
        for header in re.findall(r'#include "(.*)"', path.read_text())
        if layer_of(header) not in allowed
    ]
    assert from_later == []


@pytest.mark.parametrize("topic", TOPICS)
def test_a_python_topic_imports_only_from_earlier_ones(topic):
    later = TOPICS[TOPICS.index(topic) + 1 :]
    from_later = [
        (path.name, module)
        for path in (PACKAGE / f"_{topic}").glob("*.py")
        for module in re.findall(r"from \.\._(\w+)", path.read_text())
        if module in later
    ]
    assert from_later == []


# What every topic has, under its own name.
PARTS_OF_A_TOPIC = [
    "cpp/include/orthofit/{}.hpp",
    "cpp/include/orthofit/compiled/{}.hpp",
    "cpp/src/{}",
    "cpp/bindings/{}.cpp",
    "cpp/tests/test_{}.cpp",
    "python/orthofit/_{}/__init__.py",
    "python/orthofit/reference/{}.py",
    "tests/topics/{}",
    "bench/suites/{}.py",
]


@pytest.mark.parametrize("topic", TOPICS)
def test_a_topic_has_all_its_parts(topic):
    paths = [part.format(topic) for part in PARTS_OF_A_TOPIC]
    assert [path for path in paths if not (ROOT / path).exists()] == []


@pytest.mark.parametrize("folder", ["python/orthofit/reference", "tests/topics", "bench/suites"])
def test_folders_by_topic_hold_nothing_else(folder):
    assert {path.stem for path in (ROOT / folder).glob("[a-z]*")} == set(TOPICS)


@pytest.mark.parametrize(("part", "topic"), TOPIC_OF_PART.items())
def test_the_header_of_a_topic_brings_in_its_parts(part, topic):
    header = ROOT / f"cpp/include/orthofit/{topic}.hpp"
    assert f'#include "orthofit/{part}.hpp"' in header.read_text()


def test_no_two_headers_define_a_type_of_one_name():
    """The linker would silently mix their inline members. The kernels have their own namespace."""
    headers = [*SOURCE.rglob("*.hpp"), *(ROOT / "cpp/include/orthofit/compiled").glob("*.hpp")]
    names = Counter(
        name
        for path in headers
        if path.parent.name != "kernels"
        for name in re.findall(r"^(?:struct|class) (\w+) [{:f]", path.read_text(), re.MULTILINE)
    )
    assert len(names) > 100
    assert [name for name, count in names.items() if count > 1] == []


def test_the_reference_imports_nothing_from_the_library():
    from_library = [
        (path.name, line)
        for path in (PACKAGE / "reference").glob("*.py")
        for line in path.read_text(encoding="utf-8").splitlines()
        if re.match(r"\s*(from \.\.|(from|import) orthofit)", line)
    ]
    assert from_library == []


def test_the_architecture_page_lists_the_layers_in_order():
    rows = re.findall(r"^\| `([\w/]+)/` \|", ARCHITECTURE.read_text(encoding="utf-8"), re.MULTILINE)
    assert rows == LAYERS


def test_the_architecture_page_names_only_files_that_exist():
    paths = re.findall(r"`(\w+/[\w/]+\.\w+)`", ARCHITECTURE.read_text(encoding="utf-8"))
    missing = [
        path for path in paths if not (ROOT / path).exists() and not (SOURCE / path).exists()
    ]
    assert paths
    assert missing == []
