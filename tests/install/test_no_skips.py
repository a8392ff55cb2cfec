import subprocess
import sys
from pathlib import Path

import pytest

from tests.rigs.stack import user_environment

SKIPS = {
    "in a test": "import pytest\ndef test_it(): pytest.skip('no Chromium')",
    "by a mark": "import pytest\n@pytest.mark.skipif(True, reason='no Chromium')\ndef test_it(): pass",
    "of a module": "import pytest\npytest.skip('no Chromium', allow_module_level=True)",
}


@pytest.mark.parametrize("source", SKIPS.values(), ids=SKIPS)
def test_a_skip_fails_the_run_and_gives_its_reason(tmp_path, source):
    (tmp_path / "test_skips.py").write_text(source)
    settings = {
        "GPUAAS_TEST_NO_SKIPS": "1",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "PYTHONPATH": str(Path(__file__).parents[2]),
    }
    argv = [sys.executable, "-m", "pytest", "-p", "tests.rigs.no_skips"]
    result = subprocess.run(argv, cwd=tmp_path, env=user_environment(settings), capture_output=True, text=True)
    assert result.returncode != 0
    assert "forbids this skip. Skipped: no Chromium" in result.stdout
