"""``projbench doctor``."""


def doctor() -> None:
    """Say which methods can run here, and how to install the rest."""
    from projbench.api.doctor import diagnose
    from projbench.cli.printing import print_table

    rows = [
        [name, ", ".join(devices) or "cannot run", detail] for name, devices, detail in diagnose()
    ]
    print_table(["method", "runs on", "detail"], rows)
