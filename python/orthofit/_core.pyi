# The extension is private and positional. The modules beside it give its types.
from typing import Any

def __getattr__(name: str) -> Any: ...
