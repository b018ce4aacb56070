"""From the images that were given, and what the user says they are, to one MR of a known contrast."""

from collections.abc import Sequence
from dataclasses import dataclass

from synct_gui.core.errors import InputError
from synct_gui.core.sampling import coverage
from synct_gui.core.volume import Volume
from synct_gui.imaging import mp2rage
from synct_gui.imaging.body_part import require_head
from synct_gui.imaging.mr_masks import body_outline, require_skull
from synct_gui.io.scan import Scan
from synct_gui.options.contrasts import Contrast
from synct_gui.sct.contrasts.recognition import possible_contrasts


class NeedsContrast(InputError):
    """The user can settle this by naming the contrast."""


@dataclass(frozen=True, eq=False)
class HeadImage:
    volume: Volume
    outline: Volume
    contrast: Contrast


def _uniform_image(scans: Sequence[Scan], named: Contrast | None) -> Volume | None:
    """An MP2RAGE without its noise, if that is what these are. Its two images may come in either order."""
    noises = [mp2rage.noise_roughness(scan.volume) for scan in scans]
    if len(scans) == 1:
        if named is Contrast.MP2RAGE and not noises[0]:
            raise NeedsContrast(
                f"{scans[0].name}: an MP2RAGE's noise was not found in it. Add its second inversion; or, if it has "
                "been denoised, give its contrast as t1."
            )
        return mp2rage.without_noise(scans[0].volume, noises[0]) if noises[0] else None
    if len(scans) > 2 or all(noises) or not (any(noises) or named is Contrast.MP2RAGE):
        raise InputError(
            f"This model takes 1 MR image, or an MP2RAGE's uniform image and its second inversion, but {len(scans)} "
            "others were given."
        )
    uniform, second = reversed(scans) if noises[1] else scans
    if coverage(second.volume, uniform.volume.grid.respaced(4.0)).mean() < 0.95:
        raise InputError(f"{second.name} and {uniform.name}: cover different places, so they are not of one MP2RAGE.")
    return mp2rage.weighted_by_signal(uniform.volume, second.volume)


def head_image(scans: Sequence[Scan], named: Contrast | None = None) -> HeadImage:
    first = scans[0]
    if uniform := _uniform_image(scans, named):
        if named and named.shows_bone:
            raise InputError(f"{first.name}: has an MP2RAGE's noise in its air, so it is no {named.label}.")
        return HeadImage(uniform, body_outline(uniform), Contrast.MP2RAGE)
    outline = body_outline(first.volume)
    require_skull(first, outline)
    possible = (named,) if named else possible_contrasts(first.volume, outline)
    if not named and not any(each.shows_bone for each in possible):  # a short echo's skull is not dark
        require_head(first, outline)
    if not possible:
        raise NeedsContrast(
            f"{first.name}: this looks like a T2, a FLAIR or a proton-density scan, for which there is no model. Use a "
            "T1, an MP2RAGE, a ZTE or a PETRA. If it is one of those, say which with --contrast."
        )
    if len(possible) > 1:
        raise NeedsContrast(
            f"{first.name}: this is a ZTE or a PETRA, and the two give different HU. Say which with --contrast."
        )
    return HeadImage(first.volume, outline, possible[0])


def is_plain_t1(mr: Volume) -> bool:
    return not mp2rage.noise_roughness(mr) and possible_contrasts(mr, body_outline(mr)) == (Contrast.T1,)
