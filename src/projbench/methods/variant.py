"""A method with its parameters chosen: one curve in a report.

A ``Spec`` is what the user wrote, checked with nothing imported. A ``Variant`` is ready to run.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from projbench.errors import InputError, unknown_name
from projbench.estimators.parameters import check_parameters, parameter_names
from projbench.methods.base import Context, Method
from projbench.methods.custom import ClassInfo, Custom, inspect_class
from projbench.methods.registry import METHOD_NAMES, adapter_class
from projbench.methods.requirements import Environment, requirement_list
from projbench.methods.spec import format_spec, parse_spec
from projbench.methods.user_class import UserClass, read_source
from projbench.plugins import registered

_OPTIONS = {
    "mode": ("trained", "direct"),
    "device": ("auto", "cpu", "cuda"),
    "supervised": (True, False),
    "name": None,
    "requires": None,
}


@dataclass(frozen=True)
class Spec:
    target: str  # a registered name, or a class's address
    requested: dict[str, Any]  # the parameters and options as given
    given: Any = field(default=None, compare=False)  # a class or object that was passed itself

    @classmethod
    def parse(cls, text: str, extra: dict[str, Any] | None = None) -> "Spec":
        target, requested = parse_spec(text)
        spec = cls(target, requested | (extra or {}))
        _check_options(spec, {})
        requirement_list(spec.requested.get("requires", []))
        if spec.class_address is None:
            _adapter(spec)
        elif (place := spec.class_address.rpartition(":")[0]).endswith(".py"):
            read_source(place)
        return spec

    @property
    def params(self) -> dict[str, Any]:
        return {key: value for key, value in self.requested.items() if key not in _OPTIONS}

    @property
    def class_address(self) -> str | None:
        """None for a built-in adapter."""
        if self.target not in METHOD_NAMES and self.target in registered("methods"):
            entry = registered("methods")[self.target]
            return f"{entry.module}:{entry.attr}"
        return self.target if ":" in self.target else None

    @property
    def teacher(self) -> "Spec | None":
        text = None if self.class_address else getattr(_adapter(self), "teacher", None)
        return Spec.parse(text) if text else None

    @property
    def requires(self) -> list[str]:
        """A teacher runs in its student's process, so they share one environment."""
        own, teacher = requirement_list(self.requested.get("requires", [])), self.teacher
        return own + (teacher.requires if teacher else [])

    @property
    def label(self) -> str:
        return self.label_as(self.target.rpartition(":")[2])

    def label_as(self, name: str) -> str:
        return str(self.requested.get("name", format_spec(name, self.requested)))


@dataclass(frozen=True)
class Variant:
    target: str
    requested: dict[str, Any]
    method: Method
    name: str
    label: str
    mode: str
    devices: tuple[str, ...]  # those it can use
    supervised: bool
    environment: Environment | None  # None for the one that projbench runs in

    @classmethod
    def of(cls, text: str, default_mode: str | None = None) -> "Variant":
        """For use in this very process."""
        if (spec := Spec.parse(text)).requires:
            raise InputError(f"{text} has requires, which only run and embed can meet.")
        return cls.resolve(spec, None, inspect_class, default_mode)

    @classmethod
    def resolve(
        cls,
        spec: Spec,
        environment: Environment | None,
        inspect: Callable[[UserClass], ClassInfo],
        default_mode: str | None = None,
    ) -> "Variant":
        """``inspect`` imports a user's class, wherever that can be done."""
        method: Method
        if spec.class_address:
            user_class = UserClass.locate(spec.class_address, spec.given)
            method = Custom(user_class=user_class, info=inspect(user_class), params=spec.params)
            defaults, devices = _class_options(spec, method, default_mode)
        else:
            method = _adapter(spec)
            defaults = {"mode": method.modes[0], "supervised": method.supervised()}
            devices = method.devices
            if teacher := spec.teacher:
                resolved = cls.resolve(teacher, None, inspect, "direct")
                method = replace(method, _teacher=resolved)  # type: ignore[call-arg]
        options = _check_options(spec, defaults)
        name, mode, supervised = str(options["name"]), options["mode"], options.get("supervised")
        naming = name, spec.label_as(name)
        return cls(
            spec.target,
            spec.requested,
            method,
            *naming,
            mode,
            devices,
            bool(supervised),
            environment,
        )

    def with_params(self, params: dict[str, Any]) -> "Variant":
        """Under the same label."""
        method = self.method
        changes = {"params": method.params | params} if isinstance(method, Custom) else params
        return replace(self, requested=self.requested | params, method=replace(method, **changes))

    @property
    def unknown(self) -> bool:
        """Whether it is a class that nothing has been able to import yet."""
        failed = self.environment and self.environment.problem
        return isinstance(self.method, Custom) and bool(self.method.info.missing) and not failed

    @property
    def hidden_class(self) -> str | None:
        """A user's class, if it goes by another name."""
        found = self.method.user_class.name if isinstance(self.method, Custom) else None
        return None if found == self.name else found

    @property
    def spec(self) -> str:
        return format_spec(self.target, {k: v for k, v in self.requested.items() if k != "name"})

    def device_under(self, setting: str, gpus: bool) -> str:
        """The device it gets under the run's setting. One that it cannot have means a skip."""
        own = self.requested.get("device", "auto")
        if own != "auto":
            return own
        if len(self.devices) == 1:
            return self.devices[0]
        return setting if setting != "auto" else "cuda" if gpus else "cpu"

    def as_teacher(self, context: Context) -> Context:
        """Its context as a teacher, which can use a GPU only if its student holds one."""
        if self.supervised:
            raise InputError(f"The teacher {self.label} is supervised, and NNP has no labels.")
        if self.requested.get("device") == "cuda" and context.device != "cuda":
            raise InputError(f"The teacher {self.label} needs NNP itself to have device=cuda.")
        own = self.device_under(context.device, False)
        return replace(context, device=own if context.device == "cuda" else "cpu")

    def skip_reason(self, context: Context) -> str | None:
        if self.environment and self.environment.problem:
            return self.environment.problem
        if context.device not in self.devices:
            return f"{self.name} runs only with device {self.devices[0]}"
        if self.supervised and context.classes is None:
            return f"{self.name} is supervised and the data has no labels: pass --label"
        if self.supervised and context.partly_labelled:
            return f"{self.name} is supervised and some rows have no label: label or remove them"
        return self.method.skip_reason(context)


def _adapter(spec: Spec) -> Method:
    target, adapter = spec.target, adapter_class(spec.target)
    known = parameter_names(adapter)
    for key in (key for key in spec.params if key not in known):
        raise unknown_name(f"{target} parameter", key, [*known, *_OPTIONS])
    method = adapter(**spec.params)
    try:
        check_parameters(method)
        method.check()
    except InputError as error:
        raise InputError(f"{target}: {error}") from None
    if (mode := spec.requested.get("mode", method.modes[0])) not in method.modes:
        raise InputError(f"{target} has no {mode} mode, only {method.modes[0]}.")
    if spec.requested.get("supervised", method.supervised()) != method.supervised():
        raise InputError(f"{target} cannot be told whether it is supervised; its parameters say.")
    return method


def _class_options(
    spec: Spec, method: Custom, default_mode: str | None
) -> tuple[dict[str, Any], tuple[str, ...]]:
    """The options that a user's class implies, and the devices that it can use."""
    info, target = method.info, spec.target
    for name in (n for n in spec.params if n not in info.accepted and not info.open_ended):
        raise unknown_name(f"{method.user_class.name} parameter", name, info.accepted)
    mode = spec.requested.get("mode") or info.declared.get("mode") or default_mode
    if mode is None and {"transform", "fit_transform"} <= set(info.methods):
        if spec.given is None:
            raise InputError(
                f"{target} has both transform and fit_transform. Say which is meant: "
                f"'{target}[mode=trained]' or '{target}[mode=direct]'."
            )
        mode = "direct"
    mode = mode or ("trained" if "transform" in info.methods else "direct")
    for needed in ["fit", "transform"] if mode == "trained" else ["fit_transform"]:
        if needed not in info.methods and not info.missing:
            raise InputError(f"{target} needs a {needed} method for {mode} mode.")
    preset = {"device": str(info.preset["device"])[:4]} if "device" in info.preset else {}
    device = (info.declared | preset | spec.requested).get("device")
    either = device == "auto" or (device is None and "device" in info.accepted)
    return info.declared | {"mode": mode}, ("cpu", "cuda") if either else (device or "cpu",)


def _check_options(spec: Spec, defaults: dict[str, Any]) -> dict[str, Any]:
    options = {"name": spec.target.rpartition(":")[2]} | defaults
    options |= {key: value for key, value in spec.requested.items() if key in _OPTIONS}
    for key, value in options.items():
        if (valid := _OPTIONS[key]) and value not in valid:
            raise unknown_name(key, value, map(str, valid))
    name = str(options["name"])
    if not name.strip() or (name in METHOD_NAMES and name != spec.target):
        raise InputError(f"{spec.target} cannot be named {name!r}: give it a name of its own.")
    return options
