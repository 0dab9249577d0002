"""Paths and helpers that several test modules share."""

import re
from pathlib import Path

import openpyxl
from click.testing import CliRunner

from qini.cli import main

ROOT = Path(__file__).resolve().parents[1]
STORED = ROOT / "tests" / "stored"  # written by earlier versions, and never to be written again


def run(*arguments):
    return CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def workbook(path, *rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(path)
    return path
