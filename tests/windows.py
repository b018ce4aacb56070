"""Fixtures and gestures for the real window."""

import threading
import time

import numpy as np
import psutil
import pytest
from PySide6.QtCore import QPoint, QSettings, Qt, QThread
from PySide6.QtWidgets import QFileDialog, QMessageBox

from synct_gui.core.parallel import HELPER_NAME
from synct_gui.gui.window import MainWindow
from synct_gui.plan.targets import PlanSet
from synct_gui.planner.planner import Planner

LEFT, NO_KEYS = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
Answer = QMessageBox.StandardButton


@pytest.fixture
def new_window(qtbot, tmp_path):
    """Fails the test if a thread or a process outlives its window."""
    windows, threads, children = [], set(threading.enumerate()), psutil.Process().children()

    def make():
        settings = QSettings(str(tmp_path / "settings.ini"), QSettings.Format.IniFormat)
        settings.setValue("live", False)  # its solves would run beside every test
        settings.setValue("mni", False)
        window = MainWindow(settings)
        windows.append(window)
        window.resize(1366, 740)
        window.show()
        qtbot.waitExposed(window)
        window.activateWindow()
        return window

    yield make
    for window in windows:
        window.close_without_asking()
        assert not any(thread.isRunning() for thread in window.findChildren(QThread))
        window.deleteLater()
    for thread in set(threading.enumerate()) - threads:
        assert isinstance(thread, threading._DummyThread) or thread.name.startswith(HELPER_NAME)
    assert psutil.Process().children() == children


@pytest.fixture
def settle(qtbot):
    def wait(window):
        deadline = time.monotonic() + 180
        while not window.is_idle:
            assert time.monotonic() < deadline
            qtbot.wait(50)  # asking more often would take a quarter of the core

    return wait


@pytest.fixture
def window(new_window, case, plan, settle):
    window = new_window()
    window.workspace.open(Planner.of(case, PlanSet(plans=(plan,))))
    settle(window)
    return window


@pytest.fixture
def answer(monkeypatch):
    """Stand in for the user at a file dialog or a question."""

    def give(path=None, button=None):
        monkeypatch.setattr(QFileDialog, "getOpenFileNames", lambda *_: ([str(path)], ""))
        monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(path), ""))
        monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(path or ""))
        monkeypatch.setattr(QMessageBox, "question", lambda *_: button)

    return give


def type_into(qtbot, number, text):
    number.setFocus()
    number.selectAll()
    qtbot.keyClicks(number, text)
    qtbot.keyClick(number, Qt.Key.Key_Return)


def drag(qtbot, widget, *points):
    qtbot.mousePress(widget, LEFT, NO_KEYS, points[0])
    for point in points[1:]:
        qtbot.mouseMove(widget, point)
    qtbot.mouseRelease(widget, LEFT, NO_KEYS, points[-1])


def on_screen(window, point_mm, kind="rct"):
    return QPoint(
        *window.viewport.project(np.array(point_mm), window.viewport.scenes[kind])[0, :2].round().astype(int).tolist()
    )


def shown(window):
    return {row[0]: tuple(row[1:]) for row in window.metrics.rows()}
