"""libbaton, as a program that is built against the package finds it."""

import re
import shutil

import pytest

CMAKE_PROJECT = """
cmake_minimum_required(VERSION 3.20)
project(reconcile C)
find_package(baton 0.1 REQUIRED)
add_executable(reconcile reconcile.c)
target_link_libraries(reconcile PRIVATE baton::baton)
"""


@pytest.fixture
def library(usr):
    (file,) = usr.glob("lib/**/libbaton.so.0")
    return file


@pytest.fixture
def public_functions(usr):
    text = "".join(header.read_text() for header in usr.glob("include/baton/*.h"))
    return set(re.findall(r"\b(baton_\w+)\(", re.sub(r"/\*.*?\*/", "", text, flags=re.DOTALL)))


@pytest.fixture
def check_example(sandbox, usr, library):
    """Copies reconcile.c here, and returns what checks a build of it."""
    shutil.copy(usr / "share/doc/baton/examples/reconcile.c", ".")

    def check(program):
        claim = '{"owner":"green","claimedAt":"2026-01-02T03:04:05Z"}'
        argv = [program, "db", "7", "1.0.0", "green", claim]
        result = sandbox.run(argv, {"LD_LIBRARY_PATH": library.parent})
        done, patch = result.stdout.splitlines()
        assert (done, result.stderr) == ("reconciled db", "")
        assert '"baton.dev/operator-owner":"green"' in patch

    return check


def test_exports_are_the_public_functions_each_with_a_version(sandbox, library, public_functions):
    listing = sandbox.run(["nm", "--dynamic", "--defined-only", library]).stdout
    symbols = [name for _, kind, name in map(str.split, listing.splitlines()) if kind != "A"]
    assert {name.partition("@")[0] for name in symbols} == public_functions
    assert all("@@BATON_" in name for name in symbols)
    assert "baton_gate_open@@BATON_0.1" in symbols


def test_example_builds_with_pkg_config(sandbox, usr, library, check_example):
    env = {"PKG_CONFIG_LIBDIR": library.parent / "pkgconfig", "PKG_CONFIG_SYSROOT_DIR": usr.parent}
    sandbox.run(["sh", "-c", "cc reconcile.c $(pkg-config --cflags --libs baton)"], env)
    check_example("./a.out")


def test_example_builds_with_cmake(sandbox, usr, check_example):
    (sandbox.folder / "CMakeLists.txt").write_text(CMAKE_PROJECT)
    sandbox.run(["cmake", "-B", "build", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={usr}"])
    sandbox.run(["cmake", "--build", "build"])
    check_example("build/reconcile")


def test_program_linked_without_symbol_versions_runs(sandbox, usr, public_functions, check_example):
    # A program keeps only the names of the library that it was linked against.
    names = "".join(f"void {name}(void) {{}}\n" for name in public_functions)
    sandbox.run(
        ["cc", "-shared", "-Wl,-soname,libbaton.so.0", "-o", "old.so", "-xc", "-"], input=names
    )
    sandbox.run(["cc", f"-I{usr}/include", "reconcile.c", "old.so"])
    assert "BATON_" not in sandbox.run(["nm", "--dynamic", "a.out"]).stdout
    check_example("./a.out")
