"""A user's code: load it by name, and send it to another process as the caller holds it."""

from exact_ucrl.user_code.loading import load
from exact_ucrl.user_code.sending import Parcel

__all__ = ["Parcel", "load"]
