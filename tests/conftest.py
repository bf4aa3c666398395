import os
import tempfile

from hypothesis import HealthCheck, settings

# Apart from the user's own. Workers inherit it, and it goes when the first process ends.
if "TENSORSHARE_TEST_CACHE" not in os.environ:
    _cache = tempfile.TemporaryDirectory(prefix="tensorshare-tests-")
    os.environ["TENSORSHARE_TEST_CACHE"] = _cache.name
os.environ["TENSORSHARE_CACHE_DIR"] = os.environ["TENSORSHARE_TEST_CACHE"]
os.environ["OMP_NUM_THREADS"] = "1"  # the tests run side by side, and their arrays are small
os.environ["PANDAS_COPY_ON_WRITE"] = "1"  # the sample programs expect what pandas 3 always does

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=300,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
