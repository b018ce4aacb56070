"""Light and dark looks."""

from PySide6.QtGui import QColor, QPalette
from PySide6.QtWidgets import QApplication

ACCENT = "#2f81f7"
_ROLES = ("Window", "Base", "AlternateBase", "Button", "Text", "PlaceholderText", "Mid")
_COLOURS = {
    "dark": ("#1c2128", "#13171c", "#1a1f26", "#2b323b", "#e3e8ee", "#97a1ad", "#39414b"),
    "light": ("#f2f4f7", "#ffffff", "#f5f7f9", "#ffffff", "#1f2630", "#5c6672", "#cdd3da"),
}
_STYLE = f"""
QGroupBox {{ border: none; border-top: 1px solid palette(mid); margin-top: 22px; font-weight: 600; }}
QGroupBox::title {{ subcontrol-origin: margin; top: 3px; }}
QPushButton#primary {{ background: {ACCENT}; color: white; border: none; border-radius: 4px; }}
QPushButton#primary {{ padding: 6px 12px; font-weight: 600; }}
QPushButton#primary:disabled {{ background: palette(mid); color: palette(placeholder-text); }}
QLabel#quiet {{ color: palette(placeholder-text); }}
QLabel#warning {{ border-left: 3px solid #e69f00; padding-left: 6px; }}
QFrame#error {{ background: #8e2a22; }} QFrame#notice {{ background: #1d4f91; }}
QFrame#error QLabel, QFrame#notice QLabel {{ color: white; }}
QToolBar {{ border: none; spacing: 2px; }}
QTableWidget {{ border: none; }}
QHeaderView::section {{ background: palette(window); color: palette(placeholder-text); border: none; padding: 3px; }}
"""


def apply_theme(name: str) -> None:
    application = QApplication.instance()
    assert isinstance(application, QApplication)
    colours = dict(zip(_ROLES, map(QColor, _COLOURS[name]), strict=True))
    palette = QPalette(colours["Button"], colours["Window"])
    colours |= {
        "WindowText": colours["Text"],
        "ButtonText": colours["Text"],
        "Highlight": QColor(ACCENT),
        "HighlightedText": QColor("white"),
    }
    for role, colour in colours.items():
        palette.setColor(getattr(QPalette.ColorRole, role), colour)
    for role in ("Text", "WindowText", "ButtonText"):
        palette.setColor(QPalette.ColorGroup.Disabled, getattr(QPalette.ColorRole, role), colours["PlaceholderText"])
    if not application.styleSheet():
        application.setStyle("Fusion")
    elif palette == application.palette():
        return
    application.setPalette(palette)
    application.setStyleSheet(_STYLE)
