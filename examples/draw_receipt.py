"""Draws receipt.png, the README's sample picture. The shop is invented."""

from decimal import Decimal
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

ITEMS = {
    "Sourdough loaf": Decimal("4.50"),
    "Whole milk": Decimal("1.85"),
    "Free-range eggs": Decimal("3.20"),
    "Ground coffee": Decimal("7.95"),
    "Red apples": Decimal("2.90"),
}
WIDTH, HEIGHT, MARGIN = 480, 640, 40


class Receipt:
    """Prints from the top down, as a till does."""

    def __init__(self) -> None:
        self.paper = Image.new("L", (WIDTH, HEIGHT), "white")
        self._pen = ImageDraw.Draw(self.paper)
        self._top = MARGIN

    def centered(self, text: str, size: int) -> None:
        self._line(size, (text, WIDTH // 2, "ma"))

    def priced(self, text: str, price: Decimal, size: int) -> None:
        self._line(size, (text, MARGIN, "la"), (f"${price}", WIDTH - MARGIN, "ra"))

    def rule(self) -> None:
        for left in range(MARGIN, WIDTH - MARGIN, 14):
            self._pen.line((left, self._top + 12, left + 7, self._top + 12), "black", width=2)
        self._top += 32

    def _line(self, size: int, *parts: tuple[str, int, str]) -> None:
        font = ImageFont.load_default(size)
        for text, x, anchor in parts:
            self._pen.text((x, self._top), text, "black", font, anchor)
        self._top += size * 8 // 5


def main() -> None:
    receipt = Receipt()
    receipt.centered("PEBBLE LANE GROCER", 34)
    receipt.centered("12 Pebble Lane", 20)
    receipt.centered("Receipt 0417", 20)
    receipt.rule()
    for name, price in ITEMS.items():
        receipt.priced(name, price, 26)
    receipt.rule()
    receipt.priced("TOTAL", sum(ITEMS.values(), Decimal()), 36)
    receipt.rule()
    receipt.centered("Paid by card", 20)
    receipt.centered("Thank you for shopping with us", 20)
    receipt.paper.save(Path(__file__).with_name("receipt.png"), optimize=True)


if __name__ == "__main__":
    main()
