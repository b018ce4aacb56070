"""Open images, samples and plans; save plans; and never drop work without asking."""

import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, QSettings, Signal
from PySide6.QtWidgets import QFileDialog, QInputDialog, QMessageBox, QWidget

from synct_gui.core.errors import InputError
from synct_gui.core.progress import Progress
from synct_gui.gui.state import autosave
from synct_gui.gui.state.workspace import Workspace
from synct_gui.imaging.body_part import NotAHead
from synct_gui.io.reading import FILE_ENDINGS, source_of
from synct_gui.io.scan import NeedsSeries
from synct_gui.options.contrasts import Contrast
from synct_gui.options.groups import Inputs
from synct_gui.plan.case import SCT
from synct_gui.plan.file import PLAN_ENDING
from synct_gui.plan.library import MissingImage
from synct_gui.plan.targets import Plan, PlanSet
from synct_gui.planner import samples
from synct_gui.planner.cases import CaseBuilder, Known, is_mp2rage_pair, role_of
from synct_gui.planner.plan_files import OpenPlan, open_plan
from synct_gui.planner.planner import Planner
from synct_gui.planner.scenes import first_plan
from synct_gui.sct.card import LIMBS_MODEL
from synct_gui.sct.contrasts.choice import NeedsContrast
from synct_gui.transducers.pose import Pose

_IMAGE_PATTERNS = " ".join(f"*{spelt}" for ending in FILE_ENDINGS for spelt in (ending, ending.upper()))
IMAGES = f"Images, or one slice of a DICOM series ({_IMAGE_PATTERNS})"
PLANS = f"SynCT plans (*{PLAN_ENDING})"
PLANS_AND_IMAGES = f"Plans and images (*{PLAN_ENDING} {_IMAGE_PATTERNS})"
_MOST_RECENT = 8
_Button = QMessageBox.StandardButton


class Documents(QObject):
    mr_read = Signal(object)
    """The MR of a case that is still being built."""

    def __init__(self, window: QWidget, workspace: Workspace, settings: QSettings) -> None:
        super().__init__(window)
        self._window, self._workspace, self._settings = window, workspace, settings
        self._builder, self._is_sample = CaseBuilder(), False
        self._model: Path | None = None
        self.autosave = autosave.Autosave(workspace, self)
        self._open_again: Callable[[Callable[[Path], Path]], None] | None = None
        self._next_contrast: Contrast | None = None
        self._build_again: Callable[[dict[str, object]], None] | None = None
        workspace.job.failed.connect(self._offer_series)
        workspace.job.failed.connect(self._offer_contrast_or_model)

    @property
    def _inputs(self) -> Inputs:
        return self._workspace.case.inputs if self._workspace.is_open else Inputs()

    def _offer_contrast_or_model(self, error: Exception) -> None:
        build_again, self._build_again = self._build_again, None
        if not build_again:
            return
        if isinstance(error, NotAHead):
            question = "This does not look like a head. Make its sCT with the model for limbs and the pelvis?"
            if QMessageBox.question(self._window, "MR", question) == _Button.Yes:
                build_again({"model": Path(LIMBS_MODEL)})
        elif isinstance(error, NeedsContrast):
            choices = ["None of these", *(contrast.label for contrast in Contrast)]
            choice, accepted = QInputDialog.getItem(
                self._window, "MR", "Which contrast is it?", choices, editable=False
            )
            if accepted and choice != choices[0]:
                build_again({"contrast": Contrast(choice)})

    def _offer_series(self, error: Exception) -> None:
        open_again, self._open_again = self._open_again, None
        if not (isinstance(error, NeedsSeries) and error.choices and open_again):
            return
        choice, accepted = QInputDialog.getItem(
            self._window, "DICOM", "Which series?", list(error.choices), editable=False
        )
        if accepted:
            chosen = error.choices[choice]
            open_again(lambda path: chosen if path == source_of(chosen).path else path)

    def ask_open(self, title: str, kinds: str) -> list[Path]:
        names = QFileDialog.getOpenFileNames(
            self._window, title, str(self._settings.value("folder", "")), f"{kinds};;All files (*)"
        )[0]
        return [self._noting_folder(Path(name)) for name in names]

    def ask_save(self, title: str, suggestion: str, kinds: str) -> Path | None:
        """The chosen kind's ending is added if the name has none of those offered."""
        name, kind = QFileDialog.getSaveFileName(
            self._window, title, str(Path(str(self._settings.value("folder", ""))) / suggestion), kinds
        )
        endings = [word.strip("(*);").split(")")[0] for word in f"{kind} {kinds}".split() if "*." in word]
        if name and not name.lower().endswith(tuple(endings)):
            name += endings[0]
            if (
                Path(name).exists()
                and QMessageBox.question(self._window, title, "A file of that name exists. Replace it?") != _Button.Yes
            ):
                return None
        return self._noting_folder(Path(name)) if name else None

    def ask_folder(self, title: str) -> Path | None:
        name = QFileDialog.getExistingDirectory(self._window, title, str(self._settings.value("folder", "")))
        return Path(name) if name else None

    def _noting_folder(self, path: Path) -> Path:
        self._settings.setValue("folder", str(path.parent))
        return path

    @property
    def recent(self) -> list[Path]:
        return [Path(name) for name in self._settings.value("recent", [], list)]  # type: ignore[attr-defined]

    def _note_recent(self, *paths: Path) -> None:
        self._settings.setValue(
            "recent",
            [str(path) for path in dict.fromkeys([*(p.absolute() for p in paths), *self.recent])][:_MOST_RECENT],
        )

    def when_safe(self, proceed: Callable[[], object]) -> None:
        """Go on once unsaved work has been saved, or given up."""
        answer = _Button.Discard
        if self._workspace.is_modified:
            answer = QMessageBox.question(
                self._window,
                "SynCT",
                "Save the changes to this plan?",
                _Button.Save | _Button.Discard | _Button.Cancel,
                _Button.Save,
            )
        if answer == _Button.Save:
            self.save(then=proceed)
        elif answer == _Button.Discard:
            proceed()

    def open_files(self, paths: Sequence[Path]) -> None:
        if plans := [path for path in paths if path.suffix.lower() == PLAN_ENDING]:
            self.when_safe(lambda: self._open_plan(plans[0], [path for path in paths if path != plans[0]]))
        elif paths:
            self._open_again = lambda chosen: self.open_files(list(map(chosen, paths)))
            self._workspace.run("Reading", lambda _: _by_role(paths), self.open_images)

    def open_image(self, role: str) -> None:
        if paths := self.ask_open(f"Open {'an MR' if role == 'mr' else 'a CT' if role == 'ct' else 'an sCT'}", IMAGES):
            self.open_images({role: paths[0]})

    def open_images(self, images: dict[str, Path]) -> None:
        """An image that the case lacks joins it. One that it has starts a new case, since it may be another head."""
        self._note_recent(*images.values())
        self._open_again = lambda chosen: self.open_images({role: chosen(path) for role, path in images.items()})
        if (
            self._workspace.is_open
            and (self._workspace.case.is_head or list(images) == ["ct"])
            and not self._is_sample
            and not any(getattr(self._inputs, role) for role in images)
        ):
            if "sct" in images:
                self._remake(**images, contrast=None, model=None, mr2=None)
            else:
                self._extend(self._inputs.changed(**images, **self._chosen_for(images)), keep_sct=True)
        else:
            self.open_inputs(Inputs.checked(**images, **self._chosen_for(images, is_new=True)))

    def _chosen_for(self, images: dict[str, Path], is_new: bool = False) -> dict[str, object]:
        """How to make the sCT. A named contrast holds for one MR only: the next may be of another."""
        if "mr" not in images or "sct" in images or (not is_new and SCT in self._workspace.case.skulls):
            return {}
        contrast, self._next_contrast = self._next_contrast, None
        return {"contrast": contrast, "model": self._model}

    def open_folder(self) -> None:
        if folder := self.ask_folder("Open a folder of DICOM"):
            self.open_files([folder])

    def open_inputs(self, inputs: Inputs) -> None:
        self.when_safe(lambda: self._start(lambda _: inputs))

    def choose_model(self) -> None:
        if paths := self.ask_open("Choose a model", "Models (*.safetensors *.pth *.pt)"):
            self.use_model(paths[0])

    @property
    def _has_head_mr(self) -> bool:
        return self._workspace.is_open and self._workspace.case.is_head and bool(self._inputs.mr)

    @property
    def contrast(self) -> Contrast | None:
        return self._inputs.contrast if self._has_head_mr else self._next_contrast

    def use_contrast(self, contrast: Contrast | None) -> None:
        if self._has_head_mr:
            self._remake(contrast=contrast, sct=None)
        else:
            self._next_contrast = contrast
            self._workspace.told.emit("That holds for the next MR.", False)

    def add_second_inversion(self) -> None:
        if not self._has_head_mr:
            raise InputError("Open the MP2RAGE's uniform image first.")
        for path in self.ask_open("Open the second inversion", IMAGES)[:1]:
            self._remake(mr2=path, contrast=Contrast.MP2RAGE, sct=None)

    def _remake(self, **changes: object) -> None:
        question = "The sCT was mended with a brush, and a new one will not be. Replace it?"
        if not self._workspace.case.mending or QMessageBox.question(self._window, "SynCT", question) == _Button.Yes:
            self._extend(self._inputs.changed(**changes))

    def use_model(self, path: Path | None) -> None:
        self._model = path
        if self._has_head_mr:
            self._remake(model=path, sct=None)
        else:
            self._workspace.told.emit("That model will make the sCT of the next MR.", False)

    def open_sample(self, real: bool = False) -> None:
        self.when_safe(
            lambda: self._start(
                lambda progress: samples.real_sample() if real else samples.simulated_sample(progress), sample=True
            )
        )

    def _show_when_built(self, build: Callable[[Progress], Any], show: Callable[[Any], None]) -> None:
        """The open plan can be edited while another loads, and is then asked about again."""
        workspace = self._workspace
        before = workspace.planner.contents() if workspace.is_open else None

        def done(built: Any) -> None:
            if before is None or workspace.planner.contents() == before:
                show(built)
            else:
                self.when_safe(lambda: show(built))

        workspace.run("", build, done)

    def _start(self, inputs_of: Callable[[Progress], Inputs], sample: bool = False) -> None:
        def work(progress: Progress) -> Planner:
            inputs = inputs_of(progress.part(0, 0.3 * sample, "Drawing the sample head, this once"))
            if inputs.mr and not inputs.sct:
                self.mr_read.emit(self._builder.read("mr", inputs.mr).volume)
            case = self._builder.build(inputs, progress.part(0.3 * sample, 1))
            plan = Plan(name="vim-left", pose=Pose(target_mm=samples.SAMPLE_TARGET_MM)) if sample else first_plan(case)
            return Planner.of(case, PlanSet(plans=(plan,)))

        def show(planner: Planner) -> None:
            self._is_sample = sample
            self._workspace.open(planner)

        self._build_again = lambda chosen: self._start(lambda progress: inputs_of(progress).changed(**chosen))
        self._show_when_built(work, show)

    def _extend(self, inputs: Inputs, keep_sct: bool = False) -> None:
        workspace = self._workspace
        known = Known.sct_of(workspace.case) if keep_sct else Known()
        self._build_again = lambda chosen: self._extend(inputs.changed(**chosen), keep_sct)
        workspace.run("", lambda progress: self._builder.build(inputs, progress, known), workspace.take_case)

    def _open_plan(self, path: Path, also_in: Sequence[Path] = ()) -> None:
        def work(progress: Progress) -> OpenPlan | MissingImage:
            try:
                return open_plan(path, also_in, progress, builder=self._builder)
            except MissingImage as missing:
                return missing

        def done(opened: OpenPlan | MissingImage) -> None:
            if isinstance(opened, OpenPlan):
                self._note_recent(path)
                self._show(opened, path)
                return
            self._workspace.tell_error(opened)
            if folder := self.ask_folder("Where are this plan's images?"):
                self._open_plan(path, [*also_in, folder])

        self._show_when_built(work, done)

    def _show(self, opened: OpenPlan, path: Path | None) -> None:
        """With no path it was recovered, and so is not saved."""
        planner, self._is_sample = Planner.of(opened.case, opened.plans, opened.results), False
        planner.mark_saved(planner.contents() if path else None, path)
        self._workspace.open(planner)

    def offer_recovery(self) -> bool:
        """Whether a recovery has started."""
        for folder in autosave.abandoned():
            question = "SynCT did not close properly, and a plan had unsaved changes. Recover it?"
            answer = QMessageBox.question(
                self._window, "SynCT", question, _Button.Yes | _Button.Discard | _Button.Ignore, _Button.Yes
            )
            if answer == _Button.Discard:
                shutil.rmtree(folder, ignore_errors=True)
            elif answer == _Button.Yes:
                self._recover(folder)
                return True
        return False

    def _recover(self, folder: Path) -> None:
        def done(opened: OpenPlan) -> None:
            self.autosave.adopt(folder)
            self._show(opened, None)

        self._workspace.run("Recovering", lambda progress: autosave.recover(folder, progress), done)

    def save(self, *, ask: bool = False, then: Callable[[], object] | None = None) -> None:
        workspace, planner = self._workspace, self._workspace.planner
        path = self.ask_save("Save the plan", f"plan{PLAN_ENDING}", PLANS) if ask or not planner.path else planner.path
        if not path:
            return
        contents = planner.contents()

        def done(_: None) -> None:
            workspace.mark_saved(planner, contents, path)
            self._note_recent(path)
            workspace.told.emit(f"Saved {path.name}.", False)
            if then:
                self.when_safe(then)  # it may have been edited again meanwhile

        workspace.saving.request(lambda _: contents.write(path), done)


def _by_role(paths: Sequence[Path]) -> dict[str, Path]:
    roles: dict[str, Path] = {}
    for path in paths:
        role = role_of(path)
        if role == "mr" and role in roles and is_mp2rage_pair(roles[role], path):
            role = "mr2"
        if role in roles:
            raise InputError(
                f"{roles[role]} and {path}: both look like the {role.upper()}. Open each from the File menu, which "
                "says what it is."
            )
        roles[role] = path
    return roles
