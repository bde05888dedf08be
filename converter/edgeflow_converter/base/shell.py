"""Writing the commands that messages suggest."""

from __future__ import annotations

import re
import shlex
import sys


def shell_word(text: str) -> str:
    """Quoted, if need be, to be pasted into this system's shell as one argument."""
    if sys.platform != "win32":
        return shlex.quote(text)  # noqa: TID251
    # Only double quotes mean the same to cmd and to PowerShell.
    return text if re.fullmatch(r"[\w./\\:+-]+", text) else '"' + text.replace('"', '""') + '"'
