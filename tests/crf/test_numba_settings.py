"""The CRF runs wherever numba is installed, however it is set up."""

import os

from tiny import python

PROGRAM = """
import numba, torch
from hf_slu.core.crf.layer import CRF

labels, emissions = ["O", "B-city", "I-city"], torch.tensor([[[0.0, 1.0, 9.0], [0.0, 0.0, 9.0]]])
print(CRF.from_labels(labels).decode(emissions).tolist())
numba.config.DISABLE_JIT = 0
print(CRF.from_labels(labels, backend="numba").decode(emissions).tolist())
"""


def test_it_decodes_with_the_jit_disabled_and_with_nowhere_to_cache():
    # Root can write anywhere, so numba is left one place for its cache, which is not set.
    settings = {"NUMBA_DISABLE_JIT": "1", "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator"}
    environment = {**os.environ, **settings, "NUMBA_CACHE_DIR": "", "HF_SLU_CRF_BACKEND": "auto"}
    assert python("-c", PROGRAM, env=environment).splitlines() == ["[[1, 2]]"] * 2
