"""Make a spec ready to run: pin what it requires, and import its class where that can be done."""

from dataclasses import replace

from projbench.errors import InputError
from projbench.methods.custom import ClassInfo, inspect_class
from projbench.methods.requirements import Environment
from projbench.methods.user_class import UserClass
from projbench.methods.variant import Spec, Variant
from projbench.runner.environments import interpreter, pinned
from projbench.runner.monitor import monitored
from projbench.runner.protocol import Notify, TrialError
from projbench.runner.resources import Grant, usable_cores
from projbench.scheduling.cluster import ask_nodes


def resolve(spec: Spec, embedded: bool = True, build: bool = True) -> Variant:
    """On one machine, ``build`` makes the environment now, before any trial is timed."""
    environment = None
    if spec.requires:
        # What its code imports shows without running it.
        unrun = Variant.resolve(spec, None, lambda found: ClassInfo(missing="not imported yet"))
        environment = pinned(spec.requires, unrun.method.versions())
        try:
            if embedded and build and not environment.problem:
                interpreter(environment)
        except TrialError as error:
            environment = replace(environment, problem=error.message)

    def inspect(user_class: UserClass) -> ClassInfo:
        if environment and environment.problem:
            return ClassInfo(missing=environment.problem)
        info = ClassInfo(missing="no worker answered") if environment else inspect_class(user_class)
        if info.missing and (environment or not embedded):
            for found in ask_nodes(embedded, "", _inspect_apart, user_class, environment):
                if isinstance(found, InputError):
                    raise found
                if not (info := found).missing:
                    break
        return info

    return Variant.resolve(spec, environment, inspect)


def _inspect_apart(user_class: UserClass, own: Environment | None) -> ClassInfo | InputError:
    try:
        *_, ended = monitored(_inspect, user_class, Grant(1, usable_cores()), environment=own)
    except TrialError as error:
        skipped = error.status == "skipped"
        return ClassInfo(missing=error.message) if skipped else InputError(error.message)
    return ended.result


def _inspect(user_class: UserClass, _: Notify) -> ClassInfo:
    return inspect_class(user_class)
