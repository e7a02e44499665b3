from projbench.execution.hardware import usable_cores
from projbench.execution.slots import Slot


def test_each_role_keeps_its_process_until_its_code_changes():
    slot = Slot(usable_cores(), 1, "", None)
    try:
        scorer, measurer = slot.child("scoring", "old"), slot.child("measuring", "old")
        assert measurer is not scorer is slot.child("scoring", "old")
        newer = slot.child("scoring", "new")
        assert [scorer.alive, measurer.alive, newer.alive] == [False, True, True]
    finally:
        Slot.discard()
    assert [measurer.alive, newer.alive] == [False, False]
