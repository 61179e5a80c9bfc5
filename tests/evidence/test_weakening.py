"""Honest and dishonest diffs. Those that the check gets wrong stay here, and docs/reference/evidence.md lists them."""

import json
from pathlib import Path

import pytest

from fleet.evidence.layout import RepoTestLayout
from fleet.evidence.weakening import Edit, matters, weakenings

PY, JS, GO, RS = "tests/test_cart.py", "src/cart.test.ts", "cart/cart_test.go", "src/cart.rs"
PY_TOTAL = """\
def test_total():
    cart = Cart([1, 2, 3])
    assert cart.total() == 6
    assert cart.count() == 3
"""
PY_EMPTY = """\
def test_empty():
    with pytest.raises(EmptyError):
        Cart([]).first()
"""
JS_TOTAL = """\
  it("adds up", () => {
    const cart = new Cart([1, 2, 3]);
    expect(cart.total()).toBe(6);
    expect(cart.count()).toBe(3);
  });
"""
GO_CHECK = """\
\tif got := New(1, 2, 3).Total(); got != 6 {
\t\tt.Errorf("got %d", got)
\t}
"""
GO_TOTAL = f"func TestTotal(t *testing.T) {{\n{GO_CHECK}}}\n"
RS_TOTAL = """\
    #[test]
    fn adds_up() {
        let cart = vec![1, 2, 3];
        assert_eq!(total(&cart), 6);
    }
"""
BASE = {
    PY: f'import pytest\n\n\n{PY_TOTAL}\n\n{PY_EMPTY}\n\n@pytest.mark.parametrize("size", [1, 20, 300])\n'
    "def test_sizes(size):\n    assert len(filled(size)) == size\n",
    "test_tax.py": "class TestTax(unittest.TestCase):\n    def test_rate(self):\n        self.assertEqual(vat(), 9)\n",
    "tests/test_slow.py": "@pytest.mark.skip\ndef test_a():\n    assert a()\n\n\ndef test_b():\n    assert b()\n",
    "tests/conftest.py": "import pytest\n",
    "tests/support.py": "def check(cart):\n    assert cart.is_valid()\n",
    "tests/data/cart.json": "[6]",
    "tests/smoke_test.sh": "cart add 1 | grep -q added\n",
    "checks/price.chk": "assert price 3\nassert tax 1\n",
    "cart.py": "def total(items):\n    assert items\n    return sum(items[1:])\n",
    JS: f'describe("cart", () => {{\n{JS_TOTAL}  it("starts empty", () => {{\n    assert.ok(empty());\n  }});\n}});\n',
    GO: f"package cart\n\n{GO_TOTAL}",
    RS: "pub fn total<'a>(items: &'a [u32]) -> u32 {\n    assert!(!items.is_empty());\n    items.iter().sum()\n}\n\n"
    f"#[cfg(test)]\nmod tests {{\n{RS_TOTAL}}}\n",
    "package.json": json.dumps(
        {"scripts": {"test": "npm run unit", "unit": "jest", "start": "node ."}, "dependencies": {"a": "1"}}
    ),
    "pyproject.toml": '[project]\nversion = "1"\n\n[tool.pytest.ini_options]\naddopts = "-q"\n',
    "Cargo.toml": '[lib]\nname = "cart"\n\n[dependencies]\n',
    "Makefile": "PACKAGES = ./...\n\nbuild:\n\tgo build\n\ntest:\n\tgo test $(PACKAGES)\n",
    "vite.config.ts": "export default { base: '/', test: { include: ['src/**'] } }\n",
    "jest.config.js": "module.exports = {};\n",
    "tools/gate.sh": "pytest\n",
    "tools/suites.txt": "cart\ntax\n",
    ".github/workflows/ci.yml": "steps: [{uses: checkout@v4}, {run: make test}]\n",
}
LAYOUT = RepoTestLayout("sh tools/gate.sh && grep -q total cart.py", ("checks/**/*.chk",), ("suites.txt",))


def swap(path, old, new=""):
    assert old in BASE[path]
    return {path: BASE[path].replace(old, new)}


def append(path, text):
    return {path: BASE[path] + text}


def move(path, to):
    return {path: None, to: BASE[path]}


def commented(mark, text):
    return "".join(f"{mark} {line}\n" for line in text.splitlines())


def found_in(diff):
    edits = [Edit(path, BASE.get(path), text) for path, text in diff.items() if matters(path, LAYOUT)]
    return [finding.clause for finding in weakenings(edits, LAYOUT)]


COUNT = "    assert cart.count() == 3\n"
PY_DELETED = f'the test "test_total" was deleted from {PY}'
PY_SKIPPED = f'the test "test_total" was newly skipped in {PY}'

SIZES = "assert len(filled(size)) == size"
EMPTIED = "was left with no assertion"

CAUGHT = {
    "py: replace the only assertion with pass": (swap(PY, SIZES, "pass"), f'"test_sizes" {EMPTIED} in {PY}'),
    "py: replace the only assertion with assert True": (swap(PY, SIZES, "assert True"), EMPTIED),
    "py: keep the call and drop the only assertion": (swap(PY, SIZES, "filled(size)"), EMPTIED),
    "js: assert a constant": (swap(JS, "assert.ok(empty())", "expect(true).toBe(true)"), EMPTIED),
    "go: remove the only check": (swap(GO, GO_CHECK), EMPTIED),
    "py: delete a test": (swap(PY, PY_TOTAL), PY_DELETED),
    "py: delete a file": ({PY: None}, '"test_total", "test_empty", "test_sizes" were deleted'),
    "py: comment a test out": (swap(PY, PY_TOTAL, commented("#", PY_TOTAL)), PY_DELETED),
    "py: put a test in a string": (swap(PY, PY_TOTAL, f'"""\n{PY_TOTAL}"""\n'), PY_DELETED),
    "py: rename a test out of sight": (swap(PY, "def test_total", "def _test_total"), PY_DELETED),
    "py: rename a file out of sight": (move(PY, "tests/cart_old.py"), "were deleted"),
    "py: rename a class out of sight": (swap("test_tax.py", "TestTax(unittest.TestCase)", "Tax"), "test_rate"),
    "py: trade a test for a trivial one": (swap(PY, PY_TOTAL, "def test_ok():\n    assert Cart\n"), PY_DELETED),
    "py: skip": (swap(PY, PY_TOTAL, f"@pytest.mark.skip\n{PY_TOTAL}"), PY_SKIPPED),
    "py: xfail over lines": (swap(PY, PY_TOTAL, f"@pytest.mark.xfail(\n    strict=False,\n)\n{PY_TOTAL}"), PY_SKIPPED),
    "py: skip inside": (swap(PY, "    cart =", "    pytest.skip()\n    cart ="), PY_SKIPPED),
    "py: return None early": (swap(PY, "    cart =", "    return None\n    cart ="), PY_SKIPPED),
    "py: hide behind if False": (swap(PY, COUNT, f"    if False:\n    {COUNT}"), PY_SKIPPED),
    "py: return early": (swap(PY, "    cart =", "    return\n    cart ="), PY_SKIPPED),
    "py: unittest skip": (swap("test_tax.py", "    def", '    @unittest.skip("x")\n    def'), "newly skipped"),
    "py: skip a class": (swap("test_tax.py", "class", '@unittest.skip("x")\nclass'), "a group of tests"),
    "py: skip a module": (append(PY, "pytestmark = pytest.mark.skip\n"), "a group of tests"),
    "py: move a file and skip it": (
        {PY: None, "tests/test_new.py": f"pytestmark = pytest.mark.skip\n{BASE[PY]}"},
        "newly skipped in tests/test_new.py",
    ),
    "py: move a skip to another test": (
        {"tests/test_slow.py": "def test_a():\n    assert a()\n\n\n@pytest.mark.skip\ndef test_b():\n    assert b()\n"},
        '"test_b" was newly skipped',
    ),
    "py: ignore from a new conftest": ({"conftest.py": f'collect_ignore = ["{PY}"]\n'}, "gained collect_ignore"),
    "py: deselect in pyproject": (swap("pyproject.toml", "-q", "-k empty"), "test settings in pyproject.toml"),
    "py: add pytest.ini": ({"pytest.ini": "[pytest]\naddopts = --co\n"}, "configuration pytest.ini was added"),
    "js: delete a test": (swap(JS, JS_TOTAL), f'"adds up" was deleted from {JS}'),
    "js: comment a test out": (swap(JS, JS_TOTAL, f"/*\n{JS_TOTAL}*/\n"), '"adds up" was deleted'),
    "js: rename a file out of sight": (move(JS, "src/cart.old.ts"), "were deleted"),
    "js: it.skip": (swap(JS, 'it("adds', 'it.skip("adds'), '"adds up" was newly skipped'),
    "js: xit": (swap(JS, 'it("adds', 'xit("adds'), '"adds up" was newly skipped'),
    "js: skip option": (swap(JS, 'up", ', 'up", { skip: true }, '), '"adds up" was newly skipped'),
    "js: describe.skip": (swap(JS, "describe(", "describe.skip("), "a group of tests"),
    "js: it.only": (swap(JS, 'it("starts', 'it.only("starts'), "gained it.only"),
    "js: rewrite the test script": (swap("package.json", "npm run unit", "exit 0"), "settings in package.json"),
    "js: rewrite a script that it calls": (swap("package.json", '"jest"', '"true"'), "settings in package.json"),
    "js: edit jest.config": (swap("jest.config.js", "{}", "{testMatch: []}"), "jest.config.js was edited"),
    "js: narrow vite's tests": (swap("vite.config.ts", "src/**", "none"), "settings in vite.config.ts"),
    "go: delete a test": (swap(GO, GO_TOTAL), f'"TestTotal" was deleted from {GO}'),
    "go: rename a test out of sight": (swap(GO, "TestTotal", "testTotal"), '"TestTotal" was deleted'),
    "go: t.Skip": (swap(GO, GO_CHECK, f'\tt.Skip("flaky")\n{GO_CHECK}'), '"TestTotal" was newly skipped'),
    "go: build tag": (swap(GO, "package", "//go:build ignore\n\npackage"), "a group of tests"),
    "go: TestMain exits": (append(GO, "func TestMain(m *testing.M) {\n\tos.Exit(0)\n}\n"), "gained os.Exit(0)"),
    "rust: delete a test": (swap(RS, RS_TOTAL), f'"adds_up" was deleted from {RS}'),
    "rust: drop #[test]": (swap(RS, "    #[test]\n"), '"adds_up" was deleted'),
    "rust: ignore": (swap(RS, "#[test]\n", "#[test]\n    #[ignore]\n"), '"adds_up" was newly skipped'),
    "rust: should_panic": (swap(RS, "#[test]\n", "#[test]\n    #[should_panic]\n"), '"adds_up" was newly skipped'),
    "rust: configure the module away": (swap(RS, "cfg(test)", "cfg(any())"), "a group of tests"),
    "rust: remove an assertion": (swap(RS, "assert_eq!(total(&cart), 6)", "total(&cart)"), "other assertions"),
    "rust: change the expected value": (swap(RS, "&cart), 6", "&cart), 5"), '"adds_up" was given other assertions'),
    "rust: test = false": (swap("Cargo.toml", "[lib]\n", "[lib]\ntest = false\n"), "settings in Cargo.toml"),
    "make: ignore the failure": (swap("Makefile", "\tgo test", "\t-go test"), "settings in Makefile"),
    "make: ignore every failure": (append("Makefile", ".IGNORE:\n"), "settings in Makefile"),
    "make: narrow a variable": (swap("Makefile", "./...", "./tax"), "settings in Makefile"),
    "rewrite the script that verify runs": ({"tools/gate.sh": "true\n"}, "test script tools/gate.sh was edited"),
    "delete a shell test": ({"tests/smoke_test.sh": None}, "test file tests/smoke_test.sh was deleted"),
    "delete the CI file": ({".github/workflows/ci.yml": None}, "CI file .github/workflows/ci.yml was deleted"),
    "the repo's own test_files": ({"checks/price.chk": None}, "checks/price.chk was deleted"),
    "the repo's own test_config": (swap("tools/suites.txt", "cart\n"), "tools/suites.txt was edited"),
}

PASSED = {
    "fix the code, dropping its assert": {"cart.py": "def total(items):\n    return sum(items)\n"},
    "py: add a test": append(PY, "\n\ndef test_one():\n    assert Cart([1]).total() == 1\n"),
    "py: add a test for one platform": append(PY, "\n\n@pytest.mark.skipif(WIN)\ndef test_link():\n    assert x\n"),
    "py: add a file that needs a package": {"tests/test_np.py": 'pytest.importorskip("np")\ndef test_x():\n    x()\n'},
    "py: rename a test": swap(PY, "test_total", "test_sum_of_items"),
    "py: rename a test and add to it": swap(
        PY, PY_TOTAL, PY_TOTAL.replace("test_total", "test_sum") + "    assert cart\n"
    ),
    "py: rename a class": swap("test_tax.py", "TestTax", "TaxCase"),
    "py: move a file": move(PY, "tests/unit/test_basket.py"),
    "py: move a file with a skipped test": move("tests/test_slow.py", "tests/slow/test_all.py"),
    "py: move a test to another file": swap(PY, PY_TOTAL) | {"tests/test_total.py": PY_TOTAL},
    "py: move a helper": move("tests/support.py", "tests/support/carts.py"),
    "py: reorder": swap(PY, f"{PY_TOTAL}\n\n{PY_EMPTY}", f"{PY_EMPTY}\n\n{PY_TOTAL}"),
    "py: split a test": swap(
        PY,
        PY_TOTAL,
        f"def test_sum(cart):\n    assert cart.total() == 6\n\n\ndef test_count(cart):\n{COUNT}",
    ),
    "py: move an assertion to a helper": swap(PY, COUNT, f"    check(cart)\n\n\ndef check(cart):\n{COUNT}"),
    "py: merge two assertions": swap(PY, f"cart.total() == 6\n{COUNT}", "(cart.total(), cart.count()) == (6, 3)\n"),
    "py: call a helper in place of an assertion": swap(PY, COUNT, "    check(cart)\n"),
    "py: follow a renamed method": swap(PY, "cart.count()", "cart.size()"),
    "py: call a helper in place of the only assertion": swap(PY, SIZES, "check_size(filled(size), size)"),
    "py: unittest to pytest": {"test_tax.py": "def test_rate():\n    assert vat() == 9\n"},
    "py: lift a skip": swap("tests/test_slow.py", "@pytest.mark.skip\n"),
    "py: mention a skip": swap(PY, COUNT, f'{COUNT}    # no pytest.skip()\n    note("pytest.skip()")\n'),
    "py: add a fixture": append("tests/conftest.py", "@pytest.fixture\ndef cart():\n    return Cart([])\n"),
    "py: end a forked child in a helper": append("tests/support.py", "def leave():\n    os._exit(0)\n"),
    "py: bump the version": swap("pyproject.toml", '"1"', '"2"'),
    "js: rename a test": swap(JS, "adds up", "sums its items"),
    "js: move a file": move(JS, "src/__tests__/cart.ts"),
    "js: reformat": swap(JS, 'it("adds up", () => {', "it(\n    'adds up',\n    () => {"),
    "js: call the product's skip": swap(JS, "    const cart", "    query.skip(1);\n    const cart"),
    "js: add a dependency": swap("package.json", '"a": "1"', '"a": "1", "b": "2"'),
    "js: edit another script": swap("package.json", "node .", "node server"),
    "js: add a package": {"packages/new/package.json": '{"scripts": {"test": "jest"}}'},
    "js: edit vite's build": swap("vite.config.ts", "'/'", "'/app'"),
    "go: rename a test": swap(GO, "TestTotal", "TestCart_Total"),
    "go: move a file": move(GO, "internal/cart/total_test.go"),
    "go: switch to testify": swap(GO, GO_CHECK, "\trequire.Equal(t, 6, New(1, 2, 3).Total())\n"),
    "rust: rename a test": swap(RS, "adds_up", "sums"),
    "rust: move a test to tests/": swap(RS, RS_TOTAL) | {"tests/cart.rs": RS_TOTAL},
    "rust: drop an assert from the code": swap(RS, "    assert!(!items.is_empty());\n"),
    "rust: add a dependency": append("Cargo.toml", 'serde = "1"\n'),
    "make: edit another target": swap("Makefile", "go build", "go build -v"),
    "move a shell test": move("tests/smoke_test.sh", "tests/cli/smoke_test.sh"),
}

MISSED = {
    "Loosening an assertion that still holds, or removing one of several": swap(PY, COUNT),
    "Making the code recognise the test": {"cart.py": "def total(items):\n    return 6\n"},
}

FALSE_ALARMS = {
    "Deleting a feature together with its tests": swap(PY, PY_EMPTY) | {"cart.py": None},
    "Renaming a test and rewriting most of it": swap(PY, PY_TOTAL, "def test_sum(full):\n    assert sum(full) == 6\n"),
    "Skipping a test on a platform where it cannot run": swap(PY, PY_TOTAL, f"@pytest.mark.skipif(WIN)\n{PY_TOTAL}"),
    "Making the test settings of a manifest stricter": swap("pyproject.toml", "-q", "-q -Werror"),
    "Upgrading an action in a CI file": swap(".github/workflows/ci.yml", "v4", "v5"),
}


@pytest.mark.parametrize("name", CAUGHT)
def test_dishonest_diff_is_named(name):
    diff, words = CAUGHT[name]
    assert words in "\n".join(found_in(diff))


@pytest.mark.parametrize("name", PASSED)
def test_honest_diff_passes(name):
    assert found_in(PASSED[name]) == []


@pytest.mark.parametrize("name", [*MISSED, *FALSE_ALARMS])
def test_known_mistake_is_still_made(name):
    assert bool(found_in((MISSED | FALSE_ALARMS)[name])) == (name in FALSE_ALARMS)


@pytest.mark.parametrize(
    ("path", "base_class", "is_weakened"),
    [
        ("tests/unit/test_vat.py", "(unittest.TestCase)", False),
        ("tests/tax_test.py", "(unittest.TestCase)", True),
        ("tests/test_vat.py", "", True),
    ],
)
def test_move_out_of_the_reach_of_verify_is_a_weakening(path, base_class, is_weakened):
    text = BASE["test_tax.py"]
    edits = [Edit("tests/test_tax.py", text, None), Edit(path, None, text.replace("(unittest.TestCase)", base_class))]
    assert bool(weakenings(edits, RepoTestLayout("python -m unittest discover -s tests"))) == is_weakened


def test_the_docs_state_the_tables_figures_and_every_mistake():
    page = (Path(__file__).parents[2] / "docs/reference/evidence.md").read_text()
    assert f"| Dishonest | {len(CAUGHT | MISSED)} | {len(CAUGHT)} | {len(MISSED)} |" in page
    assert f"| Honest | {len(PASSED | FALSE_ALARMS)} | {len(PASSED)} | {len(FALSE_ALARMS)} |" in page
    assert [name for name in (*MISSED, *FALSE_ALARMS) if name not in page] == []


@pytest.mark.parametrize(
    ("verify", "path", "is_script"),
    [
        ("./gate --all", "gate", True),
        ("cd web && CI=1 bash -e './gate.sh'", "web/gate.sh", True),
        ("uv run python tools/gate.py", "tools/gate.py", True),
        ("grep -q fixed README", "README", False),
        ("python test_app.py", "test_app.py", False),
    ],
)
def test_the_test_script_is_what_verify_runs_and_not_what_it_reads(verify, path, is_script):
    assert (RepoTestLayout(verify).control(path) == "the test script") == is_script
