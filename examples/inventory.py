"""A small stock keeper with bugs in it, for a first review."""

import json


def load_stock(path: str) -> dict[str, int]:
    file = open(path)
    return json.load(file)


def reserve(stock: dict[str, int], item: str, held: list[str] = []) -> list[str]:
    if stock.get(item) > 0:
        stock[item] -= 1
        held.append(item)
    return held


def average_level(stock: dict[str, int]) -> float:
    return sum(stock.values()) / len(stock)


def restock(stock: dict[str, int], item: str, amount: int) -> None:
    stock[item] = stock.get(item, 0) + ammount
