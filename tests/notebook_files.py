"""Notebooks are written in Databricks' format. Run as a script, this renews their copies for Jupyter."""

import re
from pathlib import Path

import nbformat
from nbformat import v4

NOTEBOOKS = sorted(Path(__file__).parents[1].glob("notebooks/*.py"))


def for_jupyter(path):
    cells = []
    for number, cell in enumerate(
        path.read_text().removeprefix("# Databricks notebook source").split("# COMMAND ----------")
    ):
        text = re.sub(r"(?m)^# MAGIC ?", "", cell.strip())
        make = v4.new_markdown_cell if text.startswith("%md") else v4.new_code_cell
        cells.append(make(text.removeprefix("%md\n"), id=f"cell-{number}"))
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    return v4.new_notebook(cells=cells, metadata={"kernelspec": kernel})


if __name__ == "__main__":
    for notebook in NOTEBOOKS:
        nbformat.write(for_jupyter(notebook), notebook.with_suffix(".ipynb"))
