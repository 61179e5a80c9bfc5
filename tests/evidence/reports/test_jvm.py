import subprocess
from pathlib import Path

import pytest

from fleet.model.test_report import TestReport

DEBIAN = Path("/usr/share/maven-repo")
PLUGINS = DEBIAN / "org/apache/maven/plugins"
REPORT = '<testsuite name="shop.CartTest"><testcase name="adds" classname="shop.CartTest"/></testsuite>'
TESTS = """
    import org.junit.*;
    public class CartTest {
        @Test public void passes() {}
        @Test public void fails() { Assert.assertEquals(3, 2); }
        @Ignore @Test public void skipped() {}
    }
"""


def test_maven_gives_each_verdict(project):
    if not (PLUGINS / "maven-surefire-plugin").is_dir():
        pytest.skip("Maven is too large for CI to install; run scripts/install-test-tools maven")
    subprocess.run(["cp", "-rs", DEBIAN, project.root / "repository"], check=True)
    plugins = "".join(
        f"<plugin><artifactId>{name}</artifactId><version>{max((PLUGINS / name).iterdir()).name}</version></plugin>"
        for name in ("maven-resources-plugin", "maven-compiler-plugin", "maven-surefire-plugin")
    )
    pom = f"""<project><modelVersion>4.0.0</modelVersion>
        <groupId>shop</groupId><artifactId>shop</artifactId><version>1</version>
        <properties><maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target>
        </properties><build><plugins>{plugins}</plugins></build><dependencies><dependency>
        <groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency></dependencies>
        </project>"""
    project.write({"pom.xml": pom, "src/test/java/CartTest.java": TESTS})
    project.env["MAVEN_OPTS"] = f"-Duser.home={project.env['HOME']}"
    verify = "mvn --offline -Dmaven.repo.local=../repository test"
    verdicts = {"CartTest::passes": "passed", "CartTest::fails": "failed", "CartTest::skipped": "skipped"}
    assert project.check(verify) == TestReport(verdicts, {"CartTest::fails": "expected:<3> but was:<2>"})

    project.write({"src/test/java/CartTest.java": "class {"})
    report = project.collect(verify)
    assert (report.verdicts, report.is_complete) == ({"src/test/java/CartTest.java": "failed"}, False)


@pytest.mark.parametrize(
    ("build", "folder", "line", "is_complete"),
    [
        ("pom.xml", "target/surefire-reports", "[INFO] BUILD SUCCESS", True),
        ("pom.xml", "cart/target/surefire-reports", "[INFO] checkout ............ SKIPPED", False),
        ("pom.xml", "target/failsafe-reports", "[ERROR] The forked VM terminated without saying goodbye", False),
        ("build.gradle", "build/test-results/test", "> Task :test FAILED", True),
        ("settings.gradle.kts", "cart/build/test-results/test", "> Task :cart:test FAILED", False),
    ],
)
def test_the_usual_reports_are_found_and_stale_ones_are_not(project, build, folder, line, is_complete):
    project.write({build: "", f"{folder}/TEST-Deleted.xml": REPORT.replace("Cart", "Deleted")})
    collector = project.collector()
    project.write({f"{folder}/TEST-shop.CartTest.xml": REPORT})
    collector.read_line(f"{line}\n".encode())
    assert collector.finish() == TestReport({"shop.CartTest::adds": "passed"}, is_complete=is_complete)
