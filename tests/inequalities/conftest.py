import pytest

from exact_ucrl.claims import check_inequality


@pytest.fixture(autouse=True)
def ample_time(monkeypatch):
    """With limits so far above need, z3's count of its own work decides, on any machine."""
    monkeypatch.setitem(check_inequality.__kwdefaults__, "time_limit", 120)
