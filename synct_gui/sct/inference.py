"""Run a model on prepared voxels. This is the part that needs torch, and it runs in a child process."""

from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file

from synct_gui.core.parallel import thread_count
from synct_gui.core.progress import Progress
from synct_gui.sct.compact import CompactUNet


@torch.inference_mode()
def predict(model: Path, image: np.ndarray, progress: Progress) -> np.ndarray:
    torch.set_num_threads(thread_count())
    network = CompactUNet()
    network.load_state_dict(load_file(model))
    network.eval().to(memory_format=torch.channels_last_3d)
    return network.predict(torch.from_numpy(image), progress).contiguous().numpy()
