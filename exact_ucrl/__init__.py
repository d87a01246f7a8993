"""A checked reference for optimistic planning and learning in tabular MDPs.

The public names are listed in `__init__.pyi`. Each is imported on first use, so that a job loads
only the libraries that it needs.
"""

import lazy_loader

__version__ = "0.3.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
