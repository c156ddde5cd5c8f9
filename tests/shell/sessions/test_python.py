import pytest

from tests.shell.sessions.watching import interrupted


@pytest.fixture
async def py(sessions, sh, work):
    (work / "json.py").write_text("raise SystemExit('The driver must not import this.')")
    session_id = await sessions.start("python3")
    return lambda code, **options: sh(code, session_id, **options)


async def test_variables_and_imports_persist(py, work):
    (work / "local.py").write_text("word = 'é\\\\n'")
    await py("import math, local\n\ndef root(x):\n\n    return math.sqrt(x)")
    assert (await py("print(local.word + 'ü\\t')\nroot(16)")).stdout == "é\\nü\t\n4.0\n"


@pytest.mark.parametrize(
    ("code", "exit_code", "said"),
    [
        ("1 / 0", 1, "ZeroDivisionError"),
        ("def (", 1, "SyntaxError"),
        ("input()", 1, "EOFError"),
        ("exit(3)", 3, ""),
        ("raise SystemExit('why')", 1, "why"),
        ("import os, sys; sys.stdout.close(); os.close(2)", 0, ""),
    ],
)
async def test_the_session_goes_on_after(py, code, exit_code, said):
    await py("kept = 1")
    result = await py(code)
    assert result.exit_code == exit_code and said in result.stderr
    assert "<driver>" not in result.stderr
    assert (await py("kept")).stdout == "1\n"


async def test_an_interrupt_keeps_the_variables(py):
    await interrupted(py, "kept = 1\nprint('ready')\nwhile True: pass")
    assert (await py("kept")).stdout == "1\n"


async def test_a_dead_python_is_replaced(py, work):
    await py("import os; os.mkdir('sub'); os.chdir('sub'); os.environ['KEPT'] = 'é'")
    assert (await py("os._exit(9)")).exit_code == 9
    result = await py("import os; print(os.getcwd(), os.environ['KEPT'])")
    assert result.stdout == f"{work}/sub é\n"
