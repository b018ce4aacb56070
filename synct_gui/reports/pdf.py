"""A report as a PDF, which needs no browser and no display."""

from html import escape
from pathlib import Path
from typing import Any

import matplotlib
from reportlab import platypus, rl_config
from reportlab.lib.pagesizes import A4
from reportlab.lib.styles import ParagraphStyle
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.ttfonts import TTFont

from synct_gui.core.files import atomic_path
from synct_gui.reports.document import RESEARCH_ONLY, Block, Report, Table

_MARGIN, _REGULAR, _BOLD = 46, "DejaVuSans", "DejaVuSans-Bold"
_WIDTH = A4[0] - 2 * _MARGIN - 12


def _text(text: str, size: float = 8.5, font: str = _REGULAR, **style: Any) -> Any:
    return platypus.Paragraph(
        escape(text), ParagraphStyle("", fontName=font, fontSize=size, leading=1.35 * size, **style)
    )


def _table(table: Table) -> Any:
    rows = [table.headings] * bool(table.headings) + list(table.rows)
    widths = [min(60, max(map(len, column))) + 6 for column in zip(*rows, strict=True)]
    cells = [[_text(cell, 7.5, _BOLD if row is table.headings else _REGULAR) for cell in row] for row in rows]
    style = [("ROWBACKGROUNDS", (0, 0), (-1, -1), ["#f3f5f8", None]), ("VALIGN", (0, 0), (-1, -1), "TOP")]
    padding = [(side, (0, 0), (-1, -1), 1.5) for side in ("TOPPADDING", "BOTTOMPADDING")]
    return platypus.Table(
        cells,
        [_WIDTH * width / sum(widths) for width in widths],
        style=style + padding,
        repeatRows=bool(table.headings),
    )


def _flowing(block: Block) -> list[Any]:
    if isinstance(block, str):
        return [_text(block, spaceAfter=6)]
    caption = _text(block.caption, 7.5, textColor="#55606e", spaceBefore=3, spaceAfter=9)
    if isinstance(block, Table):
        return [_table(block), caption]
    return [platypus.Image(str(block.path), _WIDTH, 0.6 * A4[1], "proportional"), caption]


def _footer(canvas: Any, document: Any) -> None:
    canvas.setFont(_REGULAR, 7)
    canvas.drawString(_MARGIN, _MARGIN / 2, f"{RESEARCH_ONLY} Page {document.page}")


def write_pdf(report: Report, path: Path) -> None:
    rl_config.useA85 = 0  # that encoding of the pictures takes seconds in Python
    for font in (_REGULAR, _BOLD):  # PDF's own fonts lack Greek and most signs
        pdfmetrics.registerFont(TTFont(font, str(Path(matplotlib.get_data_path(), "fonts", "ttf", f"{font}.ttf"))))
    story = [_text(report.title, 17, _BOLD, spaceAfter=10)]
    story += [_text(notice, backColor="#fff4de", borderPadding=3, spaceAfter=9) for notice in report.notices]
    for section in report.sections:
        story += [_text(section.title, 12, _BOLD, spaceBefore=10, spaceAfter=5, keepWithNext=True)]
        story += [part for block in section.blocks for part in _flowing(block)]
    with atomic_path(path) as partial:
        margins = dict.fromkeys(("leftMargin", "rightMargin", "topMargin", "bottomMargin"), _MARGIN)
        document = platypus.SimpleDocTemplate(str(partial), pagesize=A4, title=report.title, author="SynCT", **margins)
        document.build(story, _footer, _footer)
