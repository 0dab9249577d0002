"""Numba's cache of the compiled loops."""

import os
import subprocess
import sys

KERNEL = """
from qini.trees.compiled import compiled

@compiled
def twice(number):
    return 2 * number

print(twice(21), sum(twice.stats.cache_hits.values()))
"""


def test_a_truncated_cache_is_compiled_again_and_mended(tmp_path):
    (script := tmp_path / "kernel.py").write_text(KERNEL)

    def answer_and_hits():
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        return subprocess.check_output([sys.executable, script], env=environment, text=True).split()

    assert answer_and_hits() == ["42", "0"]
    for pattern, size in (("*.nbi", 0), ("*.nbc", 100)):
        (file,) = tmp_path.rglob(pattern)
        os.truncate(file, size)
        assert answer_and_hits() == ["42", "0"]
    assert answer_and_hits() == ["42", "1"]
