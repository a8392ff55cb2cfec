"""Exports, as their readers see them."""

import csv
import io
from collections import Counter
from decimal import Decimal

import openpyxl
from asgiref.sync import async_to_sync


def body(response):
    async def read():
        return b"".join([chunk async for chunk in response.streaming_content])

    assert response.status_code == 200, response.content
    return async_to_sync(read)()


def parse(data):
    return list(csv.DictReader(io.StringIO(data.decode("utf-8-sig"), newline="")))


def rows(api, path):
    return parse(body(api.request("GET", path)))


def workbook(data):
    return openpyxl.load_workbook(io.BytesIO(data))


def micros(amount):
    exact = Decimal(amount or 0) * 1_000_000
    assert exact == int(exact)
    return int(exact)


def total(found, column):
    return sum(micros(row[column]) for row in found)


def totals(found, column, by):
    sums = Counter()
    for row in found:
        sums[row[by]] += micros(row[column])
    return dict(sums)
