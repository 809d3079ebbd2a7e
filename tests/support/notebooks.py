"""Jupyter notebooks, as editors save them."""

import json


def notebook(*sources, output="", indent=1, as_ascii=False, as_list=True):
    outputs = [{"name": "stdout", "output_type": "stream", "text": [output]}] if output else []
    cells = [
        {
            "cell_type": "code",
            "execution_count": 1 if output else None,
            "metadata": {},
            "outputs": outputs,
            "source": source.splitlines(keepends=True) if as_list else source,
        }
        for source in sources
    ]
    whole = {"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 4}
    return json.dumps(whole, indent=indent, ensure_ascii=as_ascii) + "\n"
