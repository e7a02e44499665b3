"""NNP with any method as its teacher."""

from dataclasses import dataclass

import numpy as np
import torch

from projbench.errors import InputError
from projbench.estimators.networks import nnp
from projbench.methods.base import Context
from projbench.methods.variant import Variant


@dataclass(kw_only=True, repr=False, eq=False)
class NNP(nnp.NNP):
    __doc__ = nnp.NNP.__doc__

    def _teacher_layout(self, rows: np.ndarray, device: torch.device, seed: int) -> np.ndarray:
        if callable(self.teacher):
            return super()._teacher_layout(rows, device, seed)
        teacher = self.teacher
        if not isinstance(teacher, Variant):
            teacher = Variant.of(str(teacher), default_mode="direct")
        context = teacher.as_teacher(
            Context(len(rows), rows.shape[1], seed, torch.get_num_threads(), device.type)
        )
        if reason := teacher.skip_reason(context) or teacher.method.unavailable():
            raise InputError(f"The teacher cannot run: {reason}.")
        return teacher.method.build(context).fit_transform(rows)
