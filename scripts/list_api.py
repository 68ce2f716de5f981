"""A hook for MkDocs, which reads the source and so can't evaluate the package's `__all__`."""

import inspect
import json

import tinsmith


def on_page_markdown(markdown: str, **_: object) -> str:
    names = [
        name for name in vars(tinsmith)["__all__"] if not inspect.ismodule(getattr(tinsmith, name))
    ]
    options = json.dumps({"options": {"members": names, "filters": ["!^_", "^__call__$"]}})
    return markdown.replace("::: tinsmith\n", f"::: tinsmith\n    {options}\n")
