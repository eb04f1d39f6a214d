"""A made-up shop for the demo and for tests: customers have hobbies, and some things are bought together."""

import csv
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

# Each three things in a row are a kit.
_AISLES = {
    "Coffee": "Espresso Machine, Burr Grinder, Tamper, Pour-Over Dripper, Paper Filters, Gooseneck Kettle",
    "Baking": "Proofing Basket, Dough Scraper, Bread Lame, Cake Tin, Cooling Rack, Piping Set",
    "Camping": "Tent, Sleeping Bag, Sleeping Mat, Camp Stove, Gas Canister, Cook Set",
    "Cycling": "Bike Helmet, Bike Lights, Bike Lock, Inner Tube, Tyre Levers, Mini Pump",
    "Running": "Running Shoes, Running Socks, Running Shorts, GPS Watch, Heart-Rate Strap, Hydration Vest",
    "Garden": "Tomato Seeds, Seed Tray, Potting Soil, Pruning Shears, Garden Gloves, Watering Can",
    "Painting": "Watercolour Set, Sable Brushes, Watercolour Paper, Easel, Canvas, Acrylic Paints",
    "Guitar": "Acoustic Guitar, Capo, Guitar Strings, Electric Guitar, Practice Amp, Instrument Cable",
    "Photography": "Camera Body, Prime Lens, Memory Card, Tripod, Remote Shutter, Polarising Filter",
    "Dogs": "Dog Lead, Dog Harness, Training Treats, Dog Bed, Chew Toy, Food Bowl",
}
# With how dear each is. A customer leans to one of them.
_BRANDS = {"Penny": 0.5, "Alder": 0.8, "Marlow": 1.2, "Kestrel": 2.0}
_KIT, _DAYS, _DAY = 3, 180, 86400
_FUNNEL = (0.15, 0.25, 0.05, 0.15, 0.4)
"""How many shoppers pass a thing by, or go as far as a view, the cart, a purchase, and a rating."""


class Product(NamedTuple):
    item: str
    title: str
    category: str
    brand: str
    price: float


class Event(NamedTuple):
    user: str
    item: str
    type: str | None
    rating: int | None
    time: str
    basket: str | None


@dataclass(frozen=True)
class Shop:
    products: list[Product]
    events: list[Event]
    """Oldest first: views, carts, purchases and ratings."""

    def write(self, folder: Path) -> tuple[Path, Path]:
        """The events and the catalogue, as CSV files."""
        return write_rows(folder / "events.csv", self.events), write_rows(folder / "items.csv", self.products)


def write_rows(path: Path, rows: list[Any]) -> Path:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([rows[0]._fields, *rows])
    return path


def sample_shop(users: int = 1000, seed: int = 0, until: float | None = None) -> Shop:
    """About 30 events for each user, over the half year before `until` (by default, now)."""
    random = np.random.default_rng(seed)
    products = _products(random)
    return Shop(products, _events(random, products, users, until or time.time()))


def _products(random: np.random.Generator) -> list[Product]:
    products = []
    for aisle, things in _AISLES.items():
        for thing in things.split(", "):
            usual = random.lognormal(3.2, 0.6)
            for brand, dearness in _BRANDS.items():
                title, price = f"{brand} {thing}", round(usual * dearness) + 0.99
                products.append(Product(title.lower().replace(" ", "-"), title, aisle, brand, price))
    return products


def _events(random: np.random.Generator, products: list[Product], users: int, until: float) -> list[Event]:
    shelves = np.arange(len(products)).reshape(len(_AISLES), -1, _KIT, len(_BRANDS))
    appeal, quality = random.lognormal(0, 0.6, len(products)), random.normal(0, 0.5, len(products))

    events = []
    for number in range(1, users + 1):
        user, brand, mood = f"u{number}", random.integers(len(_BRANDS)), random.normal(0, 0.4)
        # Neighbouring aisles attract the same people.
        first = random.integers(len(_AISLES))
        hobbies = [first, first, (first + 1) % len(_AISLES) if random.random() < 0.6 else random.integers(len(_AISLES))]
        fondness = np.exp(-1.5 * np.abs(np.arange(len(_BRANDS)) - brand))
        for visit in range(1 + random.geometric(0.3)):
            aisle = random.choice(hobbies) if random.random() < 0.9 else random.integers(len(_AISLES))
            clock = until - _DAY * random.uniform(1, _DAYS)
            for choices in shelves[aisle, random.integers(shelves.shape[1])]:
                pull = appeal[choices] * fondness
                choice = random.choice(len(_BRANDS), p=pull / pull.sum())
                stars = 3.2 + mood + quality[choices[choice]] + (aisle in hobbies) - 0.6 * abs(choice - brand)
                rating = int(np.clip(round(stars + random.normal(0, 0.5)), 1, 5))
                steps = [("view", None, None), ("cart", None, None), ("purchase", None, f"{user}-{visit}")]
                for kind, value, basket in [*steps, (None, rating, None)][: random.choice(5, p=_FUNNEL)]:
                    clock += random.uniform(10, 120)
                    moment = datetime.fromtimestamp(int(clock), UTC).isoformat()
                    events.append(Event(user, products[choices[choice]].item, kind, value, moment, basket))
    return sorted(events, key=lambda event: event.time)
